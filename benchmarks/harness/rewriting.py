"""A model beside what `axisfold optimize` makes of it, on ONNX Runtime's WebGPU provider."""

import math
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from axisfold.cli.benchmarking.workloads import Workload
from axisfold.engine.verify.checking import Checker
from axisfold.frontends.models import find_reductions, optimize
from axisfold.frontends.trouble import in_onnx
from harness.onnx_models import workload_model
from harness.provider_faults import FAULTS
from harness.webgpu_provider import Resident, open_session, provider_version, webgpu_devices

VERSIONS = ("original", "optimized")
FEWEST_ROUNDS, SINGLE_RUNS = 3, 10
#: A queue of runs lasts about this long, so that the one wait at its end adds 2% or so.
QUEUE_SECONDS = 0.04
LONGEST_PAUSE_SECONDS = 0.002


class Pair:
    """Lives in a worker."""

    def describe(self) -> str:
        webgpu_devices()
        return provider_version()

    def prepare(self, workload: Workload, kind: str | None) -> dict[str, Any]:
        """Rewrite, compile and check. Others share the device meanwhile."""
        self.graphs: list[Resident] = []
        (values,), result = workload.values(), workload.problem.results[0]
        with tempfile.TemporaryDirectory() as folder:
            paths, changes = _both(workload_model(workload, kind=kind), Path(folder))
            nodes = find_reductions(paths[0], fused=True)
            sessions = [open_session(path) for path in paths]
        checker, faults = Checker(workload.problem, values), {}
        for version, session in zip(VERSIONS, sessions, strict=True):
            graph = Resident(session, result.shape, result.dtype.numpy)
            graph.upload(values)
            graph.seconds()
            verdict = checker.judge(graph.result())
            faults[version] = None if verdict.correct else verdict.message
            self.graphs.append(graph)
        flags = sorted({trouble.kind for node in nodes for trouble in in_onnx(node)})
        return {"flags": flags, "changes": changes, "faults": faults}

    def measure(self, seconds: float) -> dict[str, Any]:
        return interleaved(dict(zip(VERSIONS, self.graphs, strict=True)), seconds)

    def reproduce(self, name: str) -> dict[str, Any]:
        """The first output of each, or else that the provider refuses it."""
        graph, opset, x, right = FAULTS[name]
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {graph}')
        found: dict[str, Any] = {"right": right}
        with tempfile.TemporaryDirectory() as folder:
            paths, _ = _both(model, Path(folder))
            for version, path in zip(VERSIONS, paths, strict=True):
                try:
                    (y,) = open_session(path, falls_back=False).run(None, {"x": x})
                    found[version] = f"{float(np.ravel(y)[0]):.5g}"
                except Exception as error:
                    found[version] = "refused" if "CPU EP" in str(error) else str(error)
        return found


def interleaved(graphs: dict[str, Resident], seconds: float) -> dict[str, Any]:
    """Median microseconds: of a run and its wait, and of a run in a queue with no wait between."""
    queued = {name: _queue_length(graph) for name, graph in graphs.items()}
    times: dict[str, dict[str, list[float]]] = {
        way: {name: [] for name in graphs} for way in ("whole_us", "queued_us")
    }
    rounds, end = 0, time.perf_counter() + seconds
    while rounds < FEWEST_ROUNDS or time.perf_counter() < end:
        rounds += 1
        for name in list(graphs)[:: 1 if rounds % 2 else -1]:
            times["queued_us"][name].append(graphs[name].seconds(queued[name]))
            for _ in range(min(queued[name], SINGLE_RUNS)):
                _pause()
                times["whole_us"][name].append(graphs[name].seconds())
    medians = {
        way: {name: statistics.median(each) * 1e6 for name, each in by_name.items()}
        for way, by_name in times.items()
    }
    return {"rounds": rounds, **medians}


def _queue_length(graph: Resident) -> int:
    runs = 1
    for _ in range(3):  # the wait weighs less each time
        runs = math.ceil(QUEUE_SECONDS / graph.seconds(runs))
    return runs


def _pause() -> None:
    """So that no run starts in step with a timer that ended the last wait."""
    end = time.perf_counter() + random.uniform(0, LONGEST_PAUSE_SECONDS)
    while time.perf_counter() < end:
        pass


def _both(model: onnx.ModelProto, folder: Path) -> tuple[list[Path], list[str]]:
    paths = [folder / f"{version}.onnx" for version in VERSIONS]
    onnx.save(model, paths[0])
    optimized = optimize(paths[0])
    with paths[1].open("wb") as file:
        optimized.write(file)
    return paths, [each.action for each in optimized.changes if each.action]
