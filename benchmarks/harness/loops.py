"""Loops as a program would write them, by the wall clock. Both classes live in workers."""

import contextlib
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import axisfold as af
from axisfold.cli.benchmarking.measuring import plan_workload, seconds_per_call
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


class Ours:
    def __init__(self, device: str) -> None:
        self.device = af.device(device)

    def describe(self) -> str:
        return self.device.description

    def compile(self, workload: Workload, file: Path) -> None:
        first = af.asarray(load(workload, file), device=self.device)
        plan_workload(workload, self.device)(first.copy()).numpy()

    def measure(self, workload: Workload, file: Path, with_device_time: bool) -> Row:
        """Device times hold NVIDIA's clock up from then on, so ask for them last."""
        device = self.device
        first = af.asarray(load(workload, file), device=device)
        copies = rotation_length(first.nbytes, device.is_gpu) - 1
        inputs = [first, *(first.copy() for _ in range(copies))]
        function, axes, keepdims = getattr(af, workload.op), workload.axes, workload.keepdims
        row = {"result": function(first, axes, keepdims=keepdims).numpy()}
        if with_device_time:
            row["device"] = 1e6 * seconds_per_call(plan_workload(workload, device), inputs)

        def loop(sources: Sequence[af.Array], around: Any = contextlib.nullcontext) -> af.Array:
            with around():
                for x in sources:
                    result = function(x, axes, keepdims=keepdims)
            return result

        sources = in_turn(inputs, CALLS)
        loops = {
            "loop": (lambda: loop(sources), CALLS),
            "batch": (lambda: loop(sources, device.batch), CALLS),
        }
        row |= wall_us(loops, device.synchronize)
        results = [each().numpy() for each, _ in loops.values()]
        with device.capture() as graph:
            replayed = loop(sources[:GRAPH_CALLS])
        replayed[...] = np.zeros(replayed.shape)
        replays = max(round(REPLAYING_US / (GRAPH_CALLS * row["loop"])), FEWEST_REPLAYS)

        def replay() -> None:
            for _ in range(replays):
                graph.replay()

        row |= wall_us({"replay": (replay, replays * GRAPH_CALLS)}, device.synchronize)
        results.append(replayed.numpy())
        if with_device_time:
            row["graph"] = 1e6 * statistics.median(graph.time()) / GRAPH_CALLS
        if any(each.tobytes() != row["result"].tobytes() for each in results):
            raise RuntimeError("a loop's result differs from a single call's")
        return row


class Torch:
    def __init__(self) -> None:
        from harness.contestants.pytorch import Eager

        self.eager = Eager()

    def describe(self) -> str:
        return self.eager.describe()

    def measure(self, workload: Workload, file: Path) -> Row:
        import torch

        self.eager.load(workload, load(workload, file))
        reduce, sources = self.eager.reduce, in_turn(self.eager.inputs, CALLS)

        def loop() -> torch.Tensor:
            for x in sources:
                result = reduce(x)
            return result

        row = wall_us({"loop": (loop, CALLS)}, torch.cuda.synchronize)
        return row | {"result": loop().cpu().numpy()}
