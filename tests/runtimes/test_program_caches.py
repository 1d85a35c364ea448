"""What one process compiles, the next need not."""

import numpy as np
import pytest

from axisfold.dialects.targets import render
from axisfold.kernels.spinner import build_spinner
from axisfold.runtimes.base import Binding, Dispatch
from support.machine import open_device


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("AXISFOLD_CACHE_DIR", str(tmp_path))


def compile_and_run(runtime):
    program, sink = runtime.compile(render(build_spinner(), runtime.target)), runtime.allocate(16)
    trips = np.array([3, 0, 0, 0], np.uint32).tobytes()
    runtime.submit([runtime.record([Dispatch(program, (Binding(sink, 0, 16),), trips, (1, 1, 1))])])
    runtime.read(sink, word := np.empty(4, np.uint8))
    return word.tobytes()


def check_reuse_and_repair(runtime, folder, misses):
    expected = compile_and_run(runtime)
    (entry,) = folder.iterdir()
    assert compile_and_run(runtime) == expected
    assert len(misses) == 1
    entry.write_bytes(entry.read_bytes()[:-1])
    assert compile_and_run(runtime) == compile_and_run(runtime) == expected
    assert len(misses) == 2


def counting(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(name) or function(*given))
    return calls


@pytest.mark.runtime("vulkan")
def test_vulkan_pipelines(monkeypatch, tmp_path):
    runtime = open_device("vulkan").hardware.backend.runtime
    from axisfold.runtimes.vulkan import pipelines

    monkeypatch.setattr(pipelines, "CACHE_HEADER_BYTES", 0)  # Mesa's CPU driver gives no more.
    misses = counting(monkeypatch, pipelines, "_contents")
    check_reuse_and_repair(runtime, tmp_path / "vulkan-pipelines-v1", misses)


@pytest.mark.runtime("opencl")
def test_opencl_programs_of_a_driver_with_no_cache(monkeypatch, tmp_path):
    runtime = open_device("opencl").hardware.backend.runtime
    from axisfold.runtimes.opencl import programs

    monkeypatch.setattr(programs, "has_src_build_cache", lambda device: None)
    misses = counting(monkeypatch, programs, "_build")
    check_reuse_and_repair(runtime, tmp_path / "opencl-programs-v1", misses)
