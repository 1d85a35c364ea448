"""Host data through a device, one window at a time.

The planner already cuts a problem until each pass binds a bounded window of each input, so a
stream is that recipe, with each window copied in just before its pass.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from axisfold.engine.memory.host import HostData
from axisfold.engine.memory.pool import Block, Kind, buffer_kind
from axisfold.engine.run.progress import progress_bar
from axisfold.engine.run.queue import Queue
from axisfold.operations.inputs import Input
from axisfold.operations.problem import Problem
from axisfold.operations.task import Task
from axisfold.planning.device.limits import KIB, MIB, Limits
from axisfold.planning.passes import Pass
from axisfold.planning.recipe import Recipe
from axisfold.planning.space.jobs import Job, Window
from axisfold.runtimes.base import Binding, Bytes, Dispatch
from axisfold.tensors.axes import dense_strides
from axisfold.tensors.storage import VECTOR_BYTES, round_up

#: The most of a host array that is on the device at once. Copying it takes about 20 ms, which
#: dwarfs the cost of a pass.
WINDOW_BYTES = 64 * MIB
#: A window that a CPU reads in place costs no memory, and longer passes keep its cores busier.
IN_PLACE_WINDOWS = 8
#: Copying a smaller gap along with its neighbours is quicker than starting another copy.
SKIPPED_GAP_BYTES = 256 * KIB


def needs_windows(problem: Task) -> bool:
    return max(tensor.nbytes for tensor in problem.tensors) > WINDOW_BYTES


def window_limits(limits: Limits, in_place: bool = False) -> Limits:
    most = WINDOW_BYTES * (IN_PLACE_WINDOWS if in_place else 1)
    return replace(limits, binding_bytes=min(limits.binding_bytes, most))


def stays_in_place(limits: Limits, problem: Task, inputs: Sequence[HostData]) -> bool:
    """Whether no window of a large input or result is ever copied."""
    return (
        limits.device_class == "cpu"
        and all(
            each.is_flat and each.stored.ctypes.data % VECTOR_BYTES == 0
            for each in inputs
            if each.stored.nbytes > WINDOW_BYTES
        )
        and all(result.nbytes <= WINDOW_BYTES for result in problem.results)
    )


def in_streaming_order(problem: Task) -> Task:
    """Results larger than a window follow the input's memory order, as NumPy's do.

    In any other, each window of the input would touch every window of the results.
    """
    if not isinstance(problem, Problem) or all(x.nbytes <= WINDOW_BYTES for x in problem.results):
        return problem
    kept = (n for n in range(len(problem.shape)) if problem.keepdims or n not in problem.axes)
    steps = [_lead_steps(problem).get(axis, 0) for axis in kept]
    order = sorted(range(len(steps)), key=lambda axis: -steps[axis])
    dense = dense_strides(tuple(problem.result_shape[axis] for axis in order))
    strides = tuple(dense[order.index(axis)] for axis in range(len(order)))
    return replace(problem, results=tuple(replace(r, strides=strides) for r in problem.results))


def following_the_lead(problem: Task, inputs: Sequence[HostData]) -> list[HostData]:
    """Large inputs in the memory order of the largest, gathered a window at a time if need be.

    In another, a window of one would span nearly all of the other. Only a reduction's results
    follow its input, so for any other task that order is C's.
    """
    if not isinstance(problem, Problem):
        return [
            HostData.of(data.values, outwards=range(data.values.ndim, 0, -1))
            if data.stored.nbytes > WINDOW_BYTES
            else data
            for data in inputs
        ]
    steps = _lead_steps(problem)
    return [
        HostData.of(data.values, outwards=[steps.get(place, 0) for place in each.places])
        if data.stored.nbytes > WINDOW_BYTES and each is not _lead(problem)
        else data
        for each, data in zip(problem.inputs, inputs, strict=True)
    ]


def _lead(problem: Problem) -> Input:
    return max(problem.inputs, key=lambda each: each.tensor.nbytes)


def _lead_steps(problem: Problem) -> dict[int, int]:
    lead = _lead(problem)
    return dict(zip(lead.places, map(abs, lead.tensor.strides), strict=True))


def stream(
    queue: Queue,
    recipe: Recipe,
    dispatch: Callable[[int, Sequence[Binding]], Dispatch],
    inputs: Sequence[HostData],
    results: Sequence[Bytes],
) -> None:
    """The caller holds the queue's lock."""
    nbytes = sum(each.stored.nbytes for each in inputs)
    with queue.lent() as take, progress_bar(len(recipe.passes), nbytes) as advance:
        windows = _Windows(queue, take, recipe, inputs, results)
        for number, each in enumerate(recipe.passes):
            with ExitStack() as cleanup:
                queue.run_once([dispatch(number, windows.bind(each, cleanup))])
                windows.bring_back()
            advance()
        windows.bring_back_the_rest()


class _Windows:
    """A buffer for each resource. The inputs and any large result pass through theirs."""

    def __init__(
        self,
        queue: Queue,
        take: Callable[[Kind], Block],
        recipe: Recipe,
        inputs: Sequence[HostData],
        results: Sequence[Bytes],
    ) -> None:
        self._queue, self._take, self._resources = queue, take, recipe.resources
        self._inputs, self._results = dict(enumerate(inputs)), dict(enumerate(results, len(inputs)))
        #: By resource, and by which of one pass's views of it this is.
        self._blocks: dict[tuple[int, int], Block] = {}
        self._held: dict[
            tuple[int, int], tuple[Window, Sequence[range]]
        ] = {}  # by the inputs' buffers
        self._away: list[tuple[Block, Bytes, int]] = []
        self._sizes: dict[int, int] = {}
        for each in recipe.passes:
            for resource, offset, size in each.windows:
                end = size if self._travels(resource) else offset + size
                self._sizes[resource] = max(self._sizes.get(resource, 0), end)

    def bind(self, each: Pass, cleanup: ExitStack) -> list[Binding]:
        bindings = []
        for number, window in enumerate(each.windows):
            if self._resources[window.resource].role == "workspace":
                handle, offset = self._queue.workspace(), window.offset
            elif not self._travels(window.resource):
                handle, offset = self._block(window.resource).handle, window.offset
            else:
                spans = _touched(each.job, number, window)
                if window.resource in self._inputs:
                    view = [x.resource for x in each.windows[:number]].count(window.resource)
                    handle, offset = self._send_input(window, view, spans, cleanup).handle, 0
                else:
                    is_filled = each.job.distinct_bytes(number) == sum(map(len, spans))
                    handle, offset = self._send_result(window, spans, is_filled).handle, 0
            bindings.append(Binding(handle, offset, window.size))
        return bindings

    def bring_back(self) -> None:
        while self._away:
            block, part, offset = self._away.pop()
            self._queue.read(block, part, offset=offset)

    def bring_back_the_rest(self) -> None:
        for (resource, _), block in self._blocks.items():
            if resource in self._results and not self._travels(resource):
                self._queue.read(block, self._results[resource])

    def _send_input(
        self, window: Window, view: int, spans: Sequence[range], cleanup: ExitStack
    ) -> Block:
        queue, source = self._queue, self._inputs[window.resource]
        if self._held.get((window.resource, view)) == (
            window,
            spans,
        ):  # as a broadcast one often is
            return self._block(window.resource, view)
        if source.is_flat or len(spans) == 1:  # Otherwise this would gather the gaps too.
            data = source.read(window.offset, window.offset + window.size)
            if borrowed := queue.borrow(data, window.size):
                cleanup.callback(queue.runtime.release, borrowed.handle)
                return borrowed
        block = self._block(window.resource, view)
        if len(spans) == 1:
            queue.write(block, data)
        else:
            for span in spans:
                part = source.read(span.start, span.stop)
                queue.write(block, part, offset=span.start - window.offset)
        self._held[window.resource, view] = window, spans
        return block

    def _send_result(self, window: Window, spans: Sequence[range], is_filled: bool) -> Block:
        """It goes both ways where other passes' outputs may lie between this one's."""
        block = self._block(window.resource)
        for span in spans:
            part = self._results[window.resource][span.start : span.stop]
            if not is_filled:
                self._queue.write(block, part, offset=span.start - window.offset)
            self._away.append((block, part, span.start - window.offset))
        return block

    def _travels(self, resource: int) -> bool:
        if resource in self._results:
            return len(self._results[resource]) > WINDOW_BYTES
        return resource in self._inputs

    def _block(self, resource: int, view: int = 0) -> Block:
        if (resource, view) not in self._blocks:
            limit = self._queue.runtime.limits.buffer_bytes
            size, data = self._sizes[resource], self._resources[resource].data
            block = self._blocks[resource, view] = self._take(buffer_kind(size, limit))
            if data:
                self._queue.write(block, np.frombuffer(data, np.uint8)[:size])
        return self._blocks[resource, view]


def _touched(job: Job, operand: int, window: Window) -> Sequence[range]:
    """The bytes of a window that a pass uses: a few columns of long rows leave wide gaps."""
    if window.size <= SKIPPED_GAP_BYTES:
        return [range(window.offset, window.offset + window.size)]
    box, size = job.box, job.operands[operand].element_bytes
    first, end = box.span(operand)
    starts, length = [first * size], (end + job.operands[operand].trailing - first) * size
    moving = ((abs(axis.strides[operand].step) * size, axis.extent) for axis in box.axes)
    for step, extent in sorted(moving, reverse=True):
        inner = length - step * (extent - 1)
        if step - inner < SKIPPED_GAP_BYTES:
            break
        starts, length = [start + n * step for start in starts for n in range(extent)], inner
    return [
        range(start - start % VECTOR_BYTES, round_up(start + length, VECTOR_BYTES))
        for start in starts
    ]
