"""ONNX Runtime's WebGPU provider. It gives no device times, so this is a wall-clock slope."""

import time
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_webgpu as webgpu
from numpy.typing import NDArray
from onnx import ModelProto, helper, numpy_helper

from axisfold.cli.benchmarking.measuring import REPEATS
from axisfold.cli.benchmarking.workloads import Workload
from harness.contestants.base import Contestant, Timing, axis_argument

OPSET, IR_VERSION = 18, 9
NODES = {
    "sum": "ReduceSum",
    "mean": "ReduceMean",
    "min": "ReduceMin",
    "max": "ReduceMax",
    "prod": "ReduceProd",
    "logsumexp": "ReduceLogSumExp",
    "sum_of_squares": "ReduceSumSquare",
    "vector_norm": "ReduceL2",
    "argmin": "ArgMin",
    "argmax": "ArgMax",
}
#: The slope runs from one copy of the node to this many, or to a few where the node is slow.
MANY_COPIES, FEW_COPIES = 65, 5
SLOW_SECONDS = 0.003
SLOW_REPEATS = 2
ERRORS_ONLY = 3


class OnnxRuntime(Contestant):
    def __init__(self) -> None:
        ort.set_default_logger_severity(ERRORS_ONLY)
        ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
        self.devices = [d for d in ort.get_ep_devices() if d.ep_name == webgpu.get_ep_name()][:1]
        if not self.devices:
            raise RuntimeError("ONNX Runtime has no WebGPU device")

    def describe(self) -> str:
        provider = metadata.version("onnxruntime-ep-webgpu")
        return f"ONNX Runtime {ort.__version__}, WebGPU provider {provider}"

    def load(self, workload: Workload, values: Sequence[NDArray[Any]]) -> None:
        if workload.op not in NODES:
            raise NotImplementedError(f"ONNX has no {workload.op}")
        self.graphs: dict[int, Graph] = {}
        self.graphs = {
            copies: Graph(workload, copies, self.devices) for copies in (1, FEW_COPIES, MANY_COPIES)
        }
        for graph in self.graphs.values():
            graph.upload(*values)
        self.graphs[1].seconds(repeats=1)
        self.result = self.graphs[1].result()

    def measure(self) -> Timing:
        is_slow = self.graphs[1].seconds(SLOW_REPEATS) > SLOW_SECONDS
        copies, repeats = (FEW_COPIES, SLOW_REPEATS) if is_slow else (MANY_COPIES, REPEATS)
        one, several = (self.graphs[count].seconds(repeats) for count in (1, copies))
        slope = (several - one) / (copies - 1)
        if slope <= 0:
            raise RuntimeError("the wall clock was too noisy to give a slope")
        return Timing(slope, self.result)


class Graph:
    """Copies of one node, whose input and outputs stay on the device."""

    def __init__(self, workload: Workload, copies: int, devices: list[Any]) -> None:
        options = ort.SessionOptions()
        # Optimizing would merge the copies, and a fallback would time the CPU.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        options.intra_op_num_threads = 1
        options.add_provider_for_devices(devices, {})
        self.session = ort.InferenceSession(_model(workload, copies).SerializeToString(), options)
        self.binding = self.session.io_binding()
        result = workload.problem.results[0]
        self.outputs = [self._allocate(result.shape, result.dtype.numpy) for _ in range(copies)]
        for copy, output in enumerate(self.outputs):
            self.binding.bind_ortvalue_output(f"y{copy}", output)
        # Never run: it is only the way to download one word, which waits for the queue.
        self.fence = self.session.io_binding()
        self.fence.bind_ortvalue_output("y0", self._allocate((1,), np.dtype(np.float32)))

    def upload(self, values: NDArray[Any]) -> None:
        self.input = self._allocate(values.shape, values.dtype)
        self.input.update_inplace(values)
        self.binding.bind_ortvalue_input("x", self.input)
        self.fence.copy_outputs_to_cpu()

    def result(self) -> NDArray[Any]:
        return np.asarray(self.binding.copy_outputs_to_cpu()[0])

    def seconds(self, repeats: int) -> float:
        """The quickest of some runs: on the wall clock, noise only adds."""
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            self.session.run_with_iobinding(self.binding)
            self.fence.copy_outputs_to_cpu()
            times.append(time.perf_counter() - start)
        return min(times)

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> ort.OrtValue:
        return self.session.create_ortvalue_from_shape_and_type(list(shape), dtype.type, "webgpu")


def _model(workload: Workload, copies: int) -> ModelProto:
    problem = workload.problem
    attributes: dict[str, Any] = {"keepdims": int(workload.keepdims)}
    constants = []
    if workload.op.startswith("arg"):
        attributes["axis"] = axis_argument(workload)
    else:
        constants.append(numpy_helper.from_array(np.array(problem.axes, np.int64), "axes"))
    inputs = ["x", *(constant.name for constant in constants)]
    outputs = [f"y{copy}" for copy in range(copies)]

    def declare(name: str, tensor: Any) -> Any:
        element = helper.np_dtype_to_tensor_dtype(tensor.dtype.numpy)
        return helper.make_tensor_value_info(name, element, tensor.shape)

    graph = helper.make_graph(
        [helper.make_node(NODES[workload.op], inputs, [name], **attributes) for name in outputs],
        workload.name,
        [declare("x", problem.source)],
        [declare(name, problem.results[0]) for name in outputs],
        constants,
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
