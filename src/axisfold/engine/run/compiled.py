"""Running a recipe through a driver."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from axisfold.dialects.generate import generate
from axisfold.engine.memory.host import HostData
from axisfold.engine.memory.pool import Block, Kind, Memory, buffer_kind, kind_for
from axisfold.engine.run.capture import DriverCapture
from axisfold.engine.run.queue import Queue
from axisfold.engine.run.streaming import stream
from axisfold.planning.recipe import Recipe
from axisfold.planning.space.jobs import Window
from axisfold.runtimes.base import Binding, Bytes, Dispatch, Handle
from axisfold.tensors.storage import WORD_BYTES, round_up
from axisfold.tensors.tensor import Tensor


class DriverBackend(Queue):
    def check_holds(self, tensor: Tensor) -> None:
        kind_for(tensor, self.runtime.limits.buffer_bytes)

    def prepare(self, recipe: Recipe) -> "Compiled":
        return Compiled(self, recipe)


class _Step(NamedTuple):
    program: Handle
    arguments: bytes
    groups: tuple[int, int, int]


class Compiled:
    """A run's blocks are the recipe's resources in order, less the workspace and the constants."""

    def __init__(self, queue: Queue, recipe: Recipe) -> None:
        self._queue, self._recipe = queue, recipe
        self._steps, scalars = [], recipe.scalars
        for each in recipe.passes:
            generated = generate(each.spec, queue.runtime.target)
            with queue.lock:
                program = queue.program(generated.shader)
            self._steps.append(_Step(program, generated.arguments(each, scalars), each.groups))
        scratch = (each for each in recipe.resources if each.role == "scratch")
        self._scratch_kinds = [buffer_kind(each.nbytes, self._limit) for each in scratch]

    @property
    def _limit(self) -> int:
        return self._queue.runtime.limits.buffer_bytes

    @cached_property
    def _results(self) -> list[tuple[Kind, Tensor, Callable[[Block], object]]]:
        return [
            (kind_for(each, self._limit), each, self._queue.finalizer_for(each))
            for each in self._recipe.tensors("result")
        ]

    def run(
        self, inputs: Sequence[Memory], results: Sequence[Memory] | None = None
    ) -> Sequence[Memory]:
        queue = self._queue
        with queue.lock:
            if queue.captures.open and (capture := queue.captures.current()):
                return self._record(capture, inputs, results)
            # Plain loops, since a comprehension is a function call, and this is every call's path.
            blocks = []
            for memory in inputs:
                blocks.append(memory.block)
            if results is None:
                results = []
                for kind, tensor, finalizer in self._results:
                    blocks.append(block := queue.pool.take(kind))
                    results.append(Memory(block, tensor.nbytes, finalizer))
            else:
                for memory in results:
                    blocks.append(memory.block)
            if self._scratch_kinds:
                self._run_with_scratch(blocks, len(inputs))
            elif self._steps:
                queue.replay(self, blocks, len(inputs), self._dispatches)
        return results

    def run_on_host(self, inputs: Sequence[HostData], results: Sequence[Bytes]) -> None:
        self._queue.captures.refuse_host_data()
        with self._queue.lock:
            stream(self._queue, self._recipe, self._dispatch, inputs, results)

    def _run_with_scratch(self, blocks: list[Block], inputs: int) -> None:
        pool, given = self._queue.pool, len(blocks)
        try:
            for kind in self._scratch_kinds:
                blocks.append(pool.take(kind))
            self._queue.replay(self, blocks, inputs, self._dispatches)
        finally:
            pool.returned.extend(blocks[given:])

    def _record(
        self, capture: DriverCapture, inputs: Sequence[Memory], results: Sequence[Memory] | None
    ) -> Sequence[Memory]:
        if results is None:
            results = [capture.new_memory(kind, tensor) for kind, tensor, _ in self._results]
        if self._steps:
            capture.add(inputs, results, self._scratch_kinds, self._dispatches)
        return results

    @cached_property
    def _constants(self) -> dict[int, Memory]:
        resources = enumerate(self._recipe.resources)
        return {n: self._queue.constant(each.data) for n, each in resources if each.data}

    def _dispatches(self, blocks: Sequence[Block]) -> list[Dispatch]:
        remaining, own = iter(blocks), {n: each.block for n, each in self._constants.items()}
        handles = [
            self._queue.workspace()
            if each.role == "workspace"
            else (own.get(number) or next(remaining)).handle
            for number, each in enumerate(self._recipe.resources)
        ]

        def bound(window: Window) -> Binding:
            # An unpadded result may end within a word, whose other bytes its kernel keeps.
            size = round_up(window.size, WORD_BYTES)
            return Binding(handles[window.resource], window.offset, size)

        return [
            self._dispatch(number, [bound(window) for window in each.windows])
            for number, each in enumerate(self._recipe.passes)
        ]

    def _dispatch(self, number: int, bindings: Sequence[Binding]) -> Dispatch:
        program, arguments, groups = self._steps[number]
        return Dispatch(program, tuple(bindings), arguments, groups)
