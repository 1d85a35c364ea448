"""Whole ONNX models on ONNX Runtime's WebGPU provider, with their inputs and outputs kept there."""

import functools
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_webgpu as webgpu
from numpy.typing import NDArray

ERRORS_ONLY, FATAL_ONLY = 3, 4


@functools.cache
def webgpu_devices() -> list[Any]:
    ort.set_default_logger_severity(ERRORS_ONLY)
    ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
    devices = [each for each in ort.get_ep_devices() if each.ep_name == webgpu.get_ep_name()][:1]
    if not devices:
        raise RuntimeError("ONNX Runtime has no WebGPU device")
    return devices


def provider_version() -> str:
    provider = metadata.version("onnxruntime-ep-webgpu")
    return f"ONNX Runtime {ort.__version__}, WebGPU provider {provider}"


def open_session(model: Path | bytes, falls_back: bool = True, optimizes: bool = True) -> Any:
    """By default as a user has it, who sets no option."""
    options = ort.SessionOptions()
    options.log_severity_level = FATAL_ONLY  # it raises each error too
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimizes:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if not falls_back:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_provider_for_devices(webgpu_devices(), {})
    return ort.InferenceSession(model, options, enable_fallback=False)


class Resident:
    """A session whose input is `x`, and whose outputs all have this shape and dtype."""

    def __init__(self, session: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.session, self.binding = session, session.io_binding()
        names = [each.name for each in session.get_outputs()]
        self.outputs = [self._allocate(shape, dtype) for _ in names]
        for name, output in zip(names, self.outputs, strict=True):
            self.binding.bind_ortvalue_output(name, output)
        # Never run: it is only the way to download one word, which waits for the queue.
        self.fence = session.io_binding()
        self.fence.bind_ortvalue_output(names[0], self._allocate((1,), np.dtype(np.float32)))

    def upload(self, values: NDArray[Any]) -> None:
        self.input = self._allocate(values.shape, values.dtype)
        self.input.update_inplace(values)
        self.binding.bind_ortvalue_input("x", self.input)
        self.fence.copy_outputs_to_cpu()

    def result(self) -> NDArray[Any]:
        return np.asarray(self.binding.copy_outputs_to_cpu()[0])

    def seconds(self, runs: int = 1) -> float:
        """For each of so many runs, with one wait after the last."""
        start = time.perf_counter()
        for _ in range(runs):
            self.session.run_with_iobinding(self.binding)
        self.fence.copy_outputs_to_cpu()
        return (time.perf_counter() - start) / runs

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> ort.OrtValue:
        return self.session.create_ortvalue_from_shape_and_type(list(shape), dtype.type, "webgpu")
