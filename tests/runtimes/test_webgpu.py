"""What generated kernels do not reach in the WebGPU runtime."""

import numpy as np
import pytest
from wgpu.backends.wgpu_native import ffi, lib

from axisfold.dialects.shader import Shader, Slot
from axisfold.errors import DeviceError, OutOfMemoryError, UnsupportedError
from axisfold.runtimes.base import Binding, Dispatch
from axisfold.runtimes.webgpu import WebGpuRuntime, find_adapters, staging
from axisfold.tensors.dtypes import FLOAT32, UINT32
from axisfold.tensors.storage import Storage, TextureFormat
from support.machine import missing
from support.round_trips import TEXTURE_FORMATS, check_buffer_round_trip, check_texture_round_trip

pytestmark = pytest.mark.runtime("webgpu")

COUNTER = """
@group(0) @binding(0) var<storage, read_write> count: array<u32>;
@compute @workgroup_size(1) fn main() { count[0] += 1u; }
"""
SMALL_CHUNK_BYTES = 4096


@pytest.fixture(scope="module")
def adapter():
    try:
        return find_adapters()[0]
    except DeviceError as error:
        missing(str(error))


@pytest.fixture(scope="module")
def runtime(adapter):
    return adapter.open()


@pytest.fixture
def chunking_runtime(runtime, monkeypatch):
    """A second runtime on the same device, for which small copies take several chunks."""
    monkeypatch.setattr(staging, "CHUNK_BYTES", SMALL_CHUNK_BYTES)
    monkeypatch.setattr(staging, "SMALL_WRITE_BYTES", 0)
    return WebGpuRuntime(runtime.device)


def counting_dispatch(runtime, text=COUNTER):
    program = runtime.compile(Shader(text, "main", 1, (Slot("count", Storage.BUFFER, True),), 16))
    count = runtime.allocate(16)
    runtime.write(count, np.zeros(16, np.uint8))
    return Dispatch(program, (Binding(count, 0, 16),), bytes(16), (1, 1, 1)), count


def test_an_open_device_has_the_limits_of_its_adapter(adapter, runtime):
    assert runtime.limits == adapter.limits


@pytest.mark.parametrize("offset", [0, 48])
@pytest.mark.parametrize("length", [0, 1, 3, 16, 1001, staging.SMALL_WRITE_BYTES + 5])
def test_buffer_round_trip(runtime, length, offset):
    check_buffer_round_trip(runtime, length, offset)


@pytest.mark.parametrize("length", [SMALL_CHUNK_BYTES, 5 * SMALL_CHUNK_BYTES + 1])
def test_buffer_round_trip_in_chunks(chunking_runtime, length):
    check_buffer_round_trip(chunking_runtime, length, 16)


@pytest.mark.parametrize("format", TEXTURE_FORMATS, ids=lambda f: f"{f.storage.name}-{f.component}")
def test_texture_round_trip(runtime, format):
    check_texture_round_trip(runtime, format)


@pytest.mark.parametrize("storage", [Storage.TEXTURE_3D, Storage.TEXTURE_ARRAY])
@pytest.mark.parametrize("size", [(17, 3, 7), (17, 19, 2)], ids=["by layers", "by rows"])
def test_texture_round_trip_in_chunks(chunking_runtime, storage, size):
    check_texture_round_trip(chunking_runtime, TextureFormat(storage, UINT32, size))


def test_every_queued_and_timed_dispatch_runs(runtime):
    dispatch, count = counting_dispatch(runtime)
    recording = runtime.record([dispatch])
    for _ in range(300):
        runtime.submit([recording, recording])
    seconds = runtime.time(runtime.record([dispatch] * 50), 2)
    result = np.empty(1, np.uint32)
    runtime.read(count, result.view(np.uint8))
    assert result[0] == 700
    assert [0 < each < 10 for each in seconds] == [True, True]


def test_impossible_allocations_raise(runtime):
    with pytest.raises(OutOfMemoryError, match="larger than"):
        runtime.allocate(runtime.limits.buffer_bytes + 16)
    too_wide = (runtime.limits.texture_2d + 1, 1, 1)
    with pytest.raises(UnsupportedError, match="buffer layout"):
        runtime.allocate_texture(TextureFormat(Storage.TEXTURE_2D, FLOAT32, too_wide))


def test_a_compile_error_names_its_cause(runtime):
    with pytest.raises(DeviceError, match="misspelled"):
        counting_dispatch(runtime, COUNTER.replace("1u", "misspelled"))


def test_a_wait_that_polls_lasts_until_the_work_is_done(runtime, monkeypatch):
    """As on a real GPU. A software driver's waits do not poll."""
    monkeypatch.setattr(runtime._queue, "_polling_seconds", 60)
    dispatch, _ = counting_dispatch(runtime)
    runtime.submit([runtime.record([dispatch._replace(groups=(2048, 512, 1))])])
    runtime._queue.wait_for(runtime._queue._latest)
    is_queue_empty = ffi.cast("uint8_t", lib.wgpuDevicePoll(runtime.device._internal, 0, ffi.NULL))
    assert int(is_queue_empty) == 1


def test_invalid_submissions_raise_and_the_device_survives(runtime):
    dispatch, count = counting_dispatch(runtime)
    too_many = (runtime.limits.groups_per_dimension + 1, 1, 1)
    with pytest.raises(DeviceError, match="dispatch"):
        runtime.submit([runtime.record([dispatch._replace(groups=too_many)])])
    recording = runtime.record([dispatch])
    runtime.release(count)
    with pytest.raises(DeviceError, match="released"):
        runtime.submit([recording])
    check_buffer_round_trip(runtime, 100, 0)


@pytest.mark.parametrize("action", ["submit", "read", "allocate", "synchronize"])
def test_a_lost_device_raises(adapter, action):
    runtime = adapter.open()
    dispatch, count = counting_dispatch(runtime)
    arguments = {
        "submit": ([runtime.record([dispatch])],),
        "read": (count, np.empty(4, np.uint8)),
        "allocate": (16,),
        "synchronize": (),
    }
    runtime.synchronize()
    runtime.device.destroy()
    with pytest.raises(DeviceError, match="was lost"):
        getattr(runtime, action)(*arguments[action])
    runtime.release(count)
