"""ONNX Runtime's WebGPU provider. It gives no device times, so this is a wall-clock slope."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from axisfold.cli.benchmarking.measuring import REPEATS
from axisfold.cli.benchmarking.workloads import Workload
from harness.contestants.base import Contestant, Timing
from harness.onnx_models import NODES, workload_model
from harness.webgpu_provider import Resident, open_session, provider_version, webgpu_devices

#: The slope runs from one copy of the node to this many, or to a few where the node is slow.
MANY_COPIES, FEW_COPIES = 65, 5
SLOW_SECONDS = 0.003
SLOW_REPEATS = 2


class OnnxRuntime(Contestant):
    def __init__(self) -> None:
        webgpu_devices()

    def describe(self) -> str:
        return provider_version()

    def load(self, workload: Workload, values: Sequence[NDArray[Any]]) -> None:
        if workload.op not in NODES:
            raise NotImplementedError(f"ONNX has no {workload.op}")
        self.graphs: dict[int, Resident] = {}
        self.graphs = {copies: _copies(workload, copies) for copies in (1, FEW_COPIES, MANY_COPIES)}
        for graph in self.graphs.values():
            graph.upload(*values)
        self.graphs[1].seconds()
        self.result = self.graphs[1].result()

    def measure(self) -> Timing:
        is_slow = _quickest(self.graphs[1], SLOW_REPEATS) > SLOW_SECONDS
        copies, repeats = (FEW_COPIES, SLOW_REPEATS) if is_slow else (MANY_COPIES, REPEATS)
        one, several = (_quickest(self.graphs[count], repeats) for count in (1, copies))
        slope = (several - one) / (copies - 1)
        if slope <= 0:
            raise RuntimeError("the wall clock was too noisy to give a slope")
        return Timing(slope, self.result)


def _quickest(graph: Resident, repeats: int) -> float:
    """On the wall clock, noise only adds."""
    return min(graph.seconds() for _ in range(repeats))


def _copies(workload: Workload, copies: int) -> Resident:
    model = workload_model(workload, copies).SerializeToString()
    # Optimizing would merge the copies, and a fallback would time the CPU.
    session = open_session(model, falls_back=False, optimizes=False)
    result = workload.problem.results[0]
    return Resident(session, result.shape, result.dtype.numpy)
