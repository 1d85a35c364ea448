"""Who takes part in the comparison."""

from dataclasses import dataclass

from axisfold.cli.benchmarking.workloads import Workload
from axisfold.tracing.named import NORMALIZING
from harness.contestants.formulas import PAIRED_OPS

RUNTIMES = ("vulkan", "webgpu", "opencl", "opengl")
AXISFOLD = "harness.contestants.ours:Axisfold"


@dataclass(frozen=True)
class Peer:
    title: str
    package: str  # it is installed if this can be imported
    factory: str
    #: The CUDA peers rotate their inputs and are timed as axisfold is. The others read one input
    #: again and again, by other clocks, so their figures do not set the floor.
    is_cuda: bool


PEERS = {
    "torch": Peer("PyTorch", "torch", "harness.contestants.pytorch:Eager", True),
    "compile": Peer("torch.compile", "torch", "harness.contestants.pytorch:Compiled", True),
    "cupy": Peer("CuPy", "cupy", "harness.contestants.cupy_arrays:CuPy", True),
    "onnxruntime": Peer(
        "ONNX Runtime WebGPU",
        "onnxruntime_ep_webgpu",
        "harness.contestants.onnx_webgpu:OnnxRuntime",
        False,
    ),
    "tinygrad": Peer(
        "tinygrad OpenCL", "tinygrad", "harness.contestants.tinygrad_opencl:Tinygrad", False
    ),
}

#: Eager PyTorch has them all. What waits for the host cannot be compiled into one graph.
BEYOND_REDUCTIONS = {
    "compile": (*PAIRED_OPS, *NORMALIZING, "squared_error", "cumsum", "top_k", "sum_by"),
    "cupy": (*PAIRED_OPS, "cumsum", "histogram", "median", "sum_by"),
    "onnxruntime": (),
    "tinygrad": (),
}


def enters(contestant: str, workload: Workload) -> bool:
    """Whether it has a function for this op, and for a peer, whether the harness knows it."""
    if contestant not in PEERS or workload.family == "plain":
        return True
    return workload.op in BEYOND_REDUCTIONS.get(contestant, (workload.op,))


def title(contestant: str) -> str:
    """A contestant's name is a key of `PEERS`, or else an axisfold device."""
    return PEERS[contestant].title if contestant in PEERS else f"axisfold {contestant}"
