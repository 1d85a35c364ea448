"""Running a recipe through a driver."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from axisfold.dialects.generate import generate
from axisfold.engine.memory.host import HostData
from axisfold.engine.memory.pool import Block, Kind, Memory, buffer_kind, kind_for
from axisfold.engine.run.queue import Queue
from axisfold.engine.run.streaming import stream
from axisfold.planning.recipe import Recipe
from axisfold.planning.space.jobs import Window
from axisfold.runtimes.base import Binding, Bytes, Dispatch, Handle
from axisfold.tensors.storage import WORD_BYTES, round_up
from axisfold.tensors.tensor import Tensor


class DriverBackend(Queue):
    def prepare(self, recipe: Recipe) -> "Compiled":
        return Compiled(self, recipe)


class _Step(NamedTuple):
    program: Handle
    arguments: bytes


class Compiled:
    """A run's blocks are the recipe's resources in order, less the queue's own workspace."""

    def __init__(self, queue: Queue, recipe: Recipe) -> None:
        self._queue, self._recipe = queue, recipe
        self._steps = []
        for each in recipe.passes:
            generated = generate(each.spec, queue.runtime.target)
            with queue.lock:
                self._steps.append(
                    _Step(queue.program(generated.shader), generated.arguments(each))
                )
        scratch = (each for each in recipe.resources if each.role == "scratch")
        self._scratch_kinds = [buffer_kind(each.nbytes, self._limit) for each in scratch]

    @property
    def _limit(self) -> int:
        return self._queue.runtime.limits.buffer_bytes

    @cached_property
    def _result_kinds(self) -> list[tuple[Kind, Tensor]]:
        return [(kind_for(each, self._limit), each) for each in self._recipe.tensors("result")]

    def run(
        self, inputs: Sequence[Memory], results: Sequence[Memory] | None = None
    ) -> Sequence[Memory]:
        queue, pool = self._queue, self._queue.pool
        with queue.lock:
            if results is None:
                results = [
                    queue.hold(pool.take(kind), tensor) for kind, tensor in self._result_kinds
                ]
            if not self._steps:
                return results
            blocks = [memory.block for memory in (*inputs, *results)]
            given = len(blocks)
            try:
                for kind in self._scratch_kinds:
                    blocks.append(pool.take(kind))
                queue.replay(self, blocks, len(inputs), self._dispatches)
            finally:
                pool.returned.extend(blocks[given:])
            queue.counters.dispatches += len(self._steps)
        return results

    def run_on_host(self, inputs: Sequence[HostData], results: Sequence[Bytes]) -> None:
        with self._queue.lock:
            stream(self._queue, self._recipe, self._dispatch, inputs, results)

    def time(self, rotation: Sequence[Sequence[Memory]], calls: int, repeats: int) -> list[float]:
        if not self._steps:
            return [0.0] * repeats
        queue = self._queue
        with queue.lock, queue.lent() as take:
            queue.flush()
            # One result serves every call, as the pool's would in a loop.
            own = [
                take(kind) for kind in (*(k for k, _ in self._result_kinds), *self._scratch_kinds)
            ]
            rounds = [
                self._dispatches([*(each.block for each in inputs), *own])
                for inputs in rotation[:calls]
            ]
            dispatches = [each for call in range(calls) for each in rounds[call % len(rounds)]]
            seconds = queue.runtime.time(dispatches, repeats + 1)[1:]  # after one to warm up
            queue.counters.dispatches += len(dispatches) * (repeats + 1)
        return [each / calls for each in seconds]

    def _dispatches(self, blocks: Sequence[Block]) -> list[Dispatch]:
        remaining = iter(blocks)
        handles = [
            self._queue.workspace() if each.role == "workspace" else next(remaining).handle
            for each in self._recipe.resources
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
        program, arguments = self._steps[number]
        return Dispatch(program, tuple(bindings), arguments, self._recipe.passes[number].groups)
