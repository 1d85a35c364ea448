"""Loops as a program would write them, by the wall clock. Both classes live in workers."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import axisfold as af
from axisfold.cli.benchmarking.measuring import REPEATS, plan_workload
from axisfold.cli.benchmarking.workloads import Workload
from axisfold.engine.tuning.timing import rotation_length
from axisfold.tensors.dtypes import as_dtype

Row = dict[str, Any]

CALLS = 200
GRAPH_CALLS = 50
#: A round of replays has as many calls as the plain loop makes in this time.
REPLAYING_US = 10_000
FEWEST_REPLAYS = 2
WARMING_ROUNDS = 2
ROUNDS = 5
LIGHT_LOAD_SHAPE = (16384, 1024)
FRAME_SECONDS = 1 / 60


def load(workload: Workload, file: Path) -> np.ndarray:
    return np.memmap(file, as_dtype(workload.dtype).numpy, "c", shape=workload.shape)


def wall_us(loops: dict[str, tuple[Callable[[], object], int]], wait: Callable[[], None]) -> Row:
    """For a call in each loop, given with its number of calls. The loops take turns."""
    rounds: dict[str, list[float]] = {name: [] for name in loops}
    for _ in range(WARMING_ROUNDS + ROUNDS):
        for name, (loop, calls) in loops.items():
            start = time.perf_counter()
            loop()
            wait()
            rounds[name].append((time.perf_counter() - start) / calls * 1e6)
    return {name: statistics.median(us[WARMING_ROUNDS:]) for name, us in rounds.items()}


def in_turn(inputs: Sequence[Any], calls: int) -> list[Any]:
    return list(itertools.islice(itertools.cycle(inputs), calls))


def loop_over(workload: Workload, sources: Sequence[af.Array]) -> af.Array:
    function, axes, keepdims = getattr(af, workload.op), workload.axes, workload.keepdims
    for x in sources:
        result = function(x, axes, keepdims=keepdims)
    return result


class Ours:
    def __init__(self, device: str) -> None:
        self.device = af.device(device)

    def describe(self) -> str:
        return self.device.description

    def compile(self, workload: Workload, file: Path) -> None:
        first = af.asarray(load(workload, file), device=self.device)
        plan_workload(workload, self.device)(first.copy()).numpy()

    def measure(self, workload: Workload, file: Path) -> Row:
        device, sources = self.device, in_turn(self._rotation(workload, file), CALLS)
        expected = loop_over(workload, sources[:1]).numpy()

        def batch() -> af.Array:
            with device.batch():
                return loop_over(workload, sources)

        loops = {"loop": (lambda: loop_over(workload, sources), CALLS), "batch": (batch, CALLS)}
        row = wall_us(loops, device.synchronize)
        results = [each().numpy() for each, _ in loops.values()]

        with device.capture() as graph:
            replayed = loop_over(workload, sources[:GRAPH_CALLS])
        replayed[...] = np.zeros(replayed.shape)
        replays = max(round(REPLAYING_US / (GRAPH_CALLS * row["loop"])), FEWEST_REPLAYS)

        def replay() -> None:
            for _ in range(replays):
                graph.replay()

        row |= wall_us({"replay": (replay, replays * GRAPH_CALLS)}, device.synchronize)
        if any(each.tobytes() != expected.tobytes() for each in (*results, replayed.numpy())):
            raise RuntimeError("a loop's result differs from a single call's")
        return row | {"result": expected}

    def device_times(self, workload: Workload, file: Path) -> Row:
        inputs = self._rotation(workload, file)
        seconds = statistics.median(
            plan_workload(workload, self.device).time(inputs, repeats=REPEATS)
        )
        with self.device.capture() as graph:
            result = loop_over(workload, in_turn(inputs, GRAPH_CALLS))
        in_graph = statistics.median(graph.time()) / GRAPH_CALLS
        return {"device": 1e6 * seconds, "graph": 1e6 * in_graph, "result": result.numpy()}

    def after_light_load(self, seconds: float, holds_clock: bool) -> Row:
        """One loop when warm, and again after one small call for each frame of a display."""
        if holds_clock:
            af.device("opencl").synchronize()
        x = af.asarray(np.ones(LIGHT_LOAD_SHAPE, np.float32), device=self.device)

        def loop() -> None:
            for _ in range(CALLS):
                af.sum(x, axis=1)

        loops = {"loop": (loop, CALLS)}
        warm = wall_us(loops, self.device.synchronize)["loop"]
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            if af.sum(x[0]).item() != LIGHT_LOAD_SHAPE[1]:
                raise RuntimeError("the sum is wrong")
            time.sleep(FRAME_SECONDS)
        start = time.perf_counter()
        loop()
        self.device.synchronize()
        return {"warm": warm, "after": (time.perf_counter() - start) / CALLS * 1e6}

    def _rotation(self, workload: Workload, file: Path) -> list[af.Array]:
        first = af.asarray(load(workload, file), device=self.device)
        copies = rotation_length(first.nbytes, self.device.is_gpu) - 1
        return [first, *(first.copy() for _ in range(copies))]


class Torch:
    def __init__(self) -> None:
        from harness.contestants.pytorch import Eager

        self.eager = Eager()

    def describe(self) -> str:
        return self.eager.describe()

    def measure(self, workload: Workload, file: Path) -> Row:
        import torch

        self.eager.load(workload, [load(workload, file)])
        reduce, sources = self.eager.reduce, in_turn(self.eager.inputs, CALLS)

        def loop() -> torch.Tensor:
            for (x,) in sources:
                result = reduce(x)
            return result

        row = wall_us({"loop": (loop, CALLS)}, torch.cuda.synchronize)
        return row | {"result": loop().cpu().numpy()}
