"""What generated kernels do not reach in the OpenGL runtime."""

import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from axisfold.dialects.shader import Shader
from axisfold.dialects.targets import render
from axisfold.errors import DeviceError, OutOfMemoryError, UnsupportedError
from axisfold.kernels.spinner import build_spinner
from axisfold.runtimes.base import Binding, Dispatch
from axisfold.runtimes.opengl import find_adapters
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tensors.storage import Storage, TextureFormat
from support.machine import first_runtime
from support.processes import run_python
from support.round_trips import (
    TEXTURE_FORMATS,
    check_buffer_round_trip,
    check_texture_round_trip,
    random_bytes,
)

pytestmark = pytest.mark.runtime("opengl")
needs_egl = pytest.mark.skipif(sys.platform != "linux", reason="only Linux uses EGL")

PRINT_THE_FAILURE = """
from axisfold.errors import DeviceError
from axisfold.runtimes.opengl import find_adapters
try:
    find_adapters()
except DeviceError as error:
    print(error)
"""
BESIDE_A_USERS_CONTEXT = """
import moderngl
from axisfold.runtimes.opengl import find_adapters
from support.round_trips import check_buffer_round_trip
context = moderngl.create_context(standalone=True, backend="egl")
buffer = context.buffer(b"mine")
check_buffer_round_trip(find_adapters()[0].open(), 100, 0)
assert moderngl.get_context() is context
assert buffer.read() == b"mine"
"""


@pytest.fixture(scope="module")
def runtime():
    return first_runtime(find_adapters)


@pytest.mark.parametrize(("length", "offset"), [(0, 0), (1, 0), (3, 16), (4099, 48)])
def test_copies_of_any_length(runtime, length, offset):
    check_buffer_round_trip(runtime, length, offset)


def test_copies_of_many_chunks(runtime, monkeypatch):
    monkeypatch.setattr("axisfold.runtimes.opengl.resources.CHUNK_BYTES", 4096)
    check_buffer_round_trip(runtime, 100_003, 32)


@pytest.mark.parametrize("format", TEXTURE_FORMATS, ids=lambda f: f"{f.storage.name}-{f.component}")
def test_textures_keep_their_bits(runtime, format):
    check_texture_round_trip(runtime, format)


def test_any_thread_may_call(runtime):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(check_buffer_round_trip, runtime, 100, 0).result()


@needs_egl
def test_a_users_context_is_left_alone(runtime):
    run_python("-c", BESIDE_A_USERS_CONTEXT)


def test_sizes_past_the_limits_are_refused(runtime):
    with pytest.raises(OutOfMemoryError, match="one allocation"):
        runtime.allocate(runtime.limits.buffer_bytes + 16)
    too_wide = TextureFormat(Storage.TEXTURE_2D, FLOAT32, (runtime.limits.texture_2d + 1, 1, 1))
    with pytest.raises(UnsupportedError, match=str(runtime.limits.texture_2d)):
        runtime.allocate_texture(too_wide)


def test_a_rejected_shader_gives_the_drivers_message(runtime):
    text = "#version 310 es\nlayout(local_size_x = 1) in;\nvoid main() { undeclared_name = 1; }"
    with pytest.raises(DeviceError, match="undeclared_name"):
        runtime.compile(Shader(text, "main", 1, (), 16))


def test_equal_arguments_share_a_buffer_until_its_last_recording_goes(runtime):
    program = runtime.compile(render(build_spinner(), runtime.target))
    sink = runtime.allocate(16)
    dispatch = Dispatch(program, (Binding(sink, 0, 16),), struct.pack("4I", 3, 0, 0, 0), (1, 1, 1))

    def run(recording):
        runtime.write(sink, np.zeros(16, np.uint8))
        runtime.submit([recording])
        runtime.read(sink, result := np.empty(16, np.uint8))
        return result.tobytes()

    first, second = runtime.record([dispatch]), runtime.record([dispatch])
    expected = run(first)
    runtime.release(first)
    assert run(second) == expected != bytes(16)
    runtime.release(second)
    assert run(runtime.record([dispatch])) == expected


def test_a_failure_in_queued_work_surfaces_at_every_later_wait(runtime):
    doomed = find_adapters()[0].open()
    doomed.write(doomed.allocate(16), random_bytes(16), offset=1 << 20)
    for _ in range(2):
        with pytest.raises(DeviceError, match="GL_INVALID_VALUE"):
            doomed.synchronize()
    check_buffer_round_trip(runtime, 16, 0)


@pytest.mark.parametrize(
    ("renderer", "expected"),
    [
        ("NVIDIA H100 80GB HBM3/PCIe/SSE2", "discrete"),
        ("AMD Radeon RX 6800 (radeonsi, navi21, LLVM 15.0.6)", "discrete"),
        ("NVIDIA Tegra Orin (nvgpu)/integrated", "integrated"),
        ("Mesa Intel(R) UHD Graphics 620 (KBL GT2)", "integrated"),
        ("llvmpipe (LLVM 15.0.6, 256 bits)", "software"),
    ],
)
def test_device_classes(runtime, renderer, expected):
    from axisfold.runtimes.opengl.capabilities import device_class

    assert device_class(renderer) == expected


def test_a_missing_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "moderngl", None)
    monkeypatch.delitem(sys.modules, "axisfold.runtimes.opengl.headless", raising=False)
    with pytest.raises(DeviceError, match="pip install moderngl"):
        find_adapters()


@needs_egl
def test_a_missing_driver_says_what_to_install(runtime, tmp_path):
    nowhere = str(tmp_path / "none.json")
    output = run_python("-c", PRINT_THE_FAILURE, __EGL_VENDOR_LIBRARY_FILENAMES=nowhere)
    assert "libegl-mesa0" in output
