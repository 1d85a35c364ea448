"""What generated kernels do not reach in the OpenCL runtime."""

import weakref

import numpy as np
import pyopencl as cl
import pytest

from axisfold.dialects.shader import Shader, Slot
from axisfold.errors import DeviceError, OutOfMemoryError, UnsupportedError
from axisfold.runtimes.base import Binding, Dispatch
from axisfold.runtimes.opencl import OpenClRuntime, find_adapters
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tensors.storage import Storage, TextureFormat
from support.machine import first_runtime
from support.round_trips import TEXTURE_FORMATS, check_buffer_round_trip, check_texture_round_trip

pytestmark = pytest.mark.runtime("opencl")

ADD = """
typedef struct { uint words[4]; } Arguments;
kernel void add(
    global const uint *term, global uint *total, Arguments args, uint term_start, uint total_start
) {
    total[4 * total_start] += term[4 * term_start];
}
"""
SLOTS = (Slot("term", Storage.BUFFER, False), Slot("total", Storage.BUFFER, True))


@pytest.fixture(scope="module")
def runtime():
    return first_runtime(find_adapters)


@pytest.fixture(scope="module")
def add(runtime):
    return runtime.compile(Shader(ADD, "add", 1, SLOTS, 16))


def filled_buffer(runtime, value):
    buffer = runtime.allocate(16)
    runtime.write(buffer, np.full(4, value, np.uint32).view(np.uint8))
    return buffer


def first_word(runtime, buffer):
    word = np.empty(1, np.uint32)
    runtime.read(buffer, word.view(np.uint8))
    return word[0]


def adding(program, term, total, offset=0):
    bindings = (Binding(term, offset, 16), Binding(total, 0, 16))
    return Dispatch(program, bindings, bytes(16), (1, 1, 1))


@pytest.mark.parametrize("offset", [0, 48])
@pytest.mark.parametrize("length", [0, 1, 3, 16, 1001])
def test_buffer_round_trip_in_chunks(runtime, monkeypatch, length, offset):
    monkeypatch.setattr("axisfold.runtimes.opencl.runtime.CHUNK_BYTES", 256)
    check_buffer_round_trip(runtime, length, offset)


@pytest.mark.parametrize("format", TEXTURE_FORMATS, ids=lambda f: f"{f.storage.name}-{f.component}")
def test_texture_round_trip(runtime, format):
    if format.storage is Storage.TEXTURE_3D and not runtime.limits.texture_3d:
        pytest.skip("this device cannot write 3D images")
    check_texture_round_trip(runtime, format)


@pytest.mark.parametrize("timed", [1, 2, 2048])
def test_every_queued_and_timed_dispatch_runs(runtime, add, timed):
    total = filled_buffer(runtime, 0)
    dispatch = adding(add, filled_buffer(runtime, 1), total)
    recording = runtime.record([dispatch])
    for _ in range(300):
        runtime.submit([recording, recording])
    seconds = runtime.time(runtime.record([dispatch] * timed), 2)
    # On a GPU, a run that the host could not queue in time is run again.
    runs, rest = divmod(first_word(runtime, total) - 600, timed)
    assert rest == 0
    assert runs == 2 or (runs > 2 and runtime.limits.device_class == "discrete")
    assert [0 < each < 10 for each in seconds] == [True, True]


def test_a_cpu_reads_a_host_array_in_place(runtime, add):
    alignment = runtime.limits.offset_alignment
    words = np.arange(alignment + 1, dtype=np.uint32)
    words.flags.writeable = False
    assert runtime.borrow(words[1:].view(np.uint8)) is None
    borrowed = runtime.borrow(words.view(np.uint8))
    if runtime.limits.device_class != "cpu":
        assert borrowed is None
        return
    array = weakref.ref(words)
    del words
    assert array() is not None
    total = filled_buffer(runtime, 0)
    runtime.submit([runtime.record([adding(add, borrowed, total, offset=4 * alignment)])])
    runtime.release(borrowed)
    del borrowed
    assert array() is None
    assert first_word(runtime, total) == alignment


def test_a_runtime_can_use_an_existing_queue(runtime):
    adopted = OpenClRuntime(cl.CommandQueue(runtime.queue.context))
    assert adopted.limits == runtime.limits
    assert first_word(adopted, filled_buffer(runtime, 7)) == 7


def test_impossible_allocations_raise(runtime):
    with pytest.raises(OutOfMemoryError, match="larger than"):
        runtime.allocate(runtime.limits.buffer_bytes + 16)
    too_wide = (runtime.limits.texture_2d + 1, 1, 1)
    with pytest.raises(UnsupportedError, match="buffer layout"):
        runtime.allocate_texture(TextureFormat(Storage.TEXTURE_2D, FLOAT32, too_wide))


def test_a_compile_error_names_its_cause(runtime):
    with pytest.raises(DeviceError, match="misspelled"):
        runtime.compile(Shader(ADD.replace("+= term", "+= misspelled"), "add", 1, SLOTS, 16))


def test_a_refused_launch_raises_and_the_device_survives(runtime):
    oversized = runtime.compile(Shader(ADD, "add", 2 * runtime.limits.workgroup_size, SLOTS, 16))
    dispatch = adding(oversized, filled_buffer(runtime, 1), filled_buffer(runtime, 0))
    with pytest.raises(DeviceError, match="clEnqueueNDRangeKernel"):
        runtime.submit([runtime.record([dispatch])])
    with pytest.raises(DeviceError, match="clEnqueueNDRangeKernel"):
        runtime.time(runtime.record([dispatch]), 1)
    check_buffer_round_trip(runtime, 100, 0)
