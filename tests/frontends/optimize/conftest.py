import functools
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime
import pytest

from axisfold.frontends.models import optimize
from frontends.onnx_models import parse

FATAL_ONLY = 4


@functools.cache
def webgpu_devices():
    webgpu = pytest.importorskip("onnxruntime_ep_webgpu")
    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    found = [each for each in onnxruntime.get_ep_devices() if each.ep_name == webgpu.get_ep_name()]
    model = parse("copy (float[1] x) => (float[1] y) { y = Neg(x) }").SerializeToString()
    try:
        session(model, found[:1], falls_back=False)
    except Exception:
        return []
    return found[:1]


def session(model, devices, falls_back=True):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.intra_op_num_threads = 1
    if not falls_back:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    if devices:
        options.add_provider_for_devices(devices, {})
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


@dataclass
class Rewritten:
    original: Path
    path: Path
    changes: list
    devices: list

    @property
    def actions(self):
        return [each.action for each in self.changes]

    @property
    def kinds(self):
        return [node.op_type for node in onnx.load(self.path).graph.node]

    def run(self, falls_back=False, **feeds):
        """On the WebGPU provider every node must run there, unless it `falls_back`."""
        return session(self.path, self.devices, falls_back or not self.devices).run(None, feeds)[0]

    def run_original(self, falls_back=True, **feeds):
        return session(self.original, self.devices, falls_back).run(None, feeds)[0]


@pytest.fixture(params=["cpu", pytest.param("webgpu", marks=pytest.mark.long)])
def provider(request):
    """The devices to run on. None means ONNX Runtime's CPU provider."""
    if request.param == "cpu":
        return None
    return webgpu_devices() or pytest.skip("ONNX Runtime's WebGPU provider finds no driver")


@pytest.fixture
def rewrite(tmp_path, provider):
    """Optimizes a model. The result must be valid, have the same ends, and be final."""

    def rewritten(graph, opset=18, dims=None, feeds=None, check=True, **options):
        original, path = tmp_path / "original.onnx", tmp_path / "optimized.onnx"
        before = parse(graph, opset, **options)
        onnx.save(before, original)
        optimized = optimize(original, feeds, dims, check=check)
        with path.open("wb") as file:
            optimized.write(file)
        after = onnx.load(path)
        onnx.checker.check_model(after, full_check=True)
        assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output)
        assert not any(each.action for each in optimize(path, feeds, dims, check=check).changes)
        return Rewritten(original, path, optimized.changes, provider)

    return rewritten
