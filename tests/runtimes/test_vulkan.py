"""What generated kernels do not reach in the Vulkan runtime."""

import sys

import numpy as np
import pytest

import axisfold as af
from axisfold.errors import DeviceError, OutOfMemoryError, UnsupportedError
from axisfold.runtimes.vulkan import find_adapters
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tensors.storage import Storage, TextureFormat
from support.machine import first_runtime, open_device
from support.processes import run_python
from support.round_trips import (
    TEXTURE_FORMATS,
    check_buffer_round_trip,
    check_texture_round_trip,
    random_bytes,
)

pytestmark = pytest.mark.runtime("vulkan")

OUT_OF_DEVICE_MEMORY = -2
DEVICE_LOST = -4
PRINT_THE_FAILURE = """
from axisfold.errors import DeviceError
from axisfold.runtimes.vulkan import find_adapters
try:
    find_adapters()
except DeviceError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def runtime():
    return first_runtime(find_adapters)


@pytest.fixture
def fail(runtime, monkeypatch):
    """Makes the next calls of a Vulkan function return the given results."""
    from axisfold.runtimes.vulkan import binding

    real, planned = binding.lib, {}

    class FailingLibrary:
        def __getattr__(self, name):
            return (lambda *_: planned[name].pop(0)) if planned.get(name) else getattr(real, name)

    monkeypatch.setattr(binding, "lib", FailingLibrary())
    return lambda function, *results: planned.update({function: list(results)})


@pytest.mark.parametrize(("length", "offset"), [(0, 0), (1, 0), (3, 16), (4099, 48)])
def test_copies_of_any_length(runtime, length, offset):
    check_buffer_round_trip(runtime, length, offset)


@pytest.mark.parametrize("format", TEXTURE_FORMATS, ids=lambda f: f"{f.storage.name}-{f.component}")
def test_textures_keep_their_bits(runtime, format):
    check_texture_round_trip(runtime, format)


@pytest.mark.parametrize("chunk_bytes", [256, 1280], ids=["rows", "planes"])
def test_copies_of_many_chunks(runtime, monkeypatch, chunk_bytes):
    monkeypatch.setattr("axisfold.runtimes.vulkan.staging.CHUNK_BYTES", chunk_bytes)
    check_buffer_round_trip(runtime, 10_007, 32)
    for format in TEXTURE_FORMATS:
        if format.component is FLOAT32:
            check_texture_round_trip(runtime, format)


def test_small_buffers_share_allocations_but_not_bytes(runtime):
    data = random_bytes(200 * 48).reshape(200, 48)
    buffers = [runtime.allocate(48) for _ in range(5000)]
    assert len({buffer.region.memory for buffer in buffers}) <= 2
    for buffer, row in zip(buffers, data, strict=False):
        runtime.write(buffer, row)
    back = np.empty_like(data)
    for buffer, row in zip(buffers, back, strict=False):
        runtime.read(buffer, row)
    assert np.array_equal(back, data)
    for buffer in buffers:
        runtime.release(buffer)


def test_released_memory_is_used_again(runtime):
    allocations = set()
    for _ in range(100):
        buffer = runtime.allocate(1 << 20)
        allocations.add(buffer.region.memory)
        runtime.release(buffer)
        runtime.synchronize()
    assert len(allocations) == 1


def test_sizes_past_the_limits_are_refused(runtime):
    with pytest.raises(OutOfMemoryError, match="one allocation"):
        runtime.allocate(runtime.limits.buffer_bytes + 16)
    too_wide = TextureFormat(Storage.TEXTURE_2D, FLOAT32, (runtime.limits.texture_2d + 1, 1, 1))
    with pytest.raises(UnsupportedError, match=str(runtime.limits.texture_2d)):
        runtime.allocate_texture(too_wide)


def test_an_allocation_is_tried_again_before_it_fails(runtime, fail):
    fail("vkAllocateMemory", OUT_OF_DEVICE_MEMORY)
    runtime.release(runtime.allocate(8 << 20))
    fail("vkAllocateMemory", OUT_OF_DEVICE_MEMORY, OUT_OF_DEVICE_MEMORY)
    with pytest.raises(OutOfMemoryError, match="device memory ran out"):
        runtime.allocate(8 << 20)
    check_buffer_round_trip(runtime, 16, 0)


def test_a_repeated_submission_is_encoded_once(monkeypatch):
    from axisfold.runtimes.vulkan.encoding import Encoder

    device, encoded, encode = open_device("vulkan"), [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda *given: encoded.append(encode(*given)))
    x = af.asarray(np.ones((1, 4), np.float32), device=device)
    total = af.sum(x, axis=1)
    for _ in range(20):
        with device.batch():
            af.sum(x, axis=1, out=total)
            assert total.item() == 4
    assert len(encoded) <= 3


def test_repeated_submissions_read_what_is_there_now():
    device, rng = open_device("vulkan"), np.random.default_rng(0)
    values = np.zeros((64, 3), np.int32)
    x = af.asarray(values, device=device)
    results = {op: getattr(af, op)(x, axis=1) for op in ("min", "max")}
    for _ in range(200):
        if rng.random() < 0.3:
            x[...] = values = rng.integers(1000, size=values.shape, dtype=np.int32)
        op, start = rng.choice(list(results)), rng.choice([0, 32])
        with device.batch():
            getattr(af, op)(x, axis=1, out=results[op])
            assert (results[op][start:].numpy() == getattr(values, op)(axis=1)[start:]).all()


def test_a_lost_device_raises(runtime, fail):
    fail("vkWaitForFences", DEVICE_LOST)
    with pytest.raises(DeviceError, match="device was lost"):
        runtime.synchronize()


def test_a_missing_compiler_says_what_to_install(runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DeviceError, match="glslang-tools"):
        find_adapters()


def test_a_missing_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "vulkan", None)
    monkeypatch.delitem(sys.modules, "axisfold.runtimes.vulkan.hardware", raising=False)
    with pytest.raises(DeviceError, match="pip install vulkan"):
        find_adapters()


def test_a_missing_driver_says_what_to_install(runtime, tmp_path):
    nowhere = str(tmp_path / "none.json")
    output = run_python("-c", PRINT_THE_FAILURE, VK_DRIVER_FILES=nowhere, VK_ICD_FILENAMES=nowhere)
    assert "mesa-vulkan-drivers" in output
