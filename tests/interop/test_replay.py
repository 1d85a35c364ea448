"""Graphs and assignment on a user's own device."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from support.machine import open_device

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_every_call_and_replay_is_on_the_owners_queue_when_it_returns(owner):
    source, sink = owner.buffer(X.tobytes()), owner.buffer(bytes(16))
    x, out = af.wrap(source, X.shape, X.dtype), af.wrap(sink, dtype=X.dtype)
    with x.device.capture() as graph:
        af.max(af.max(x, ()), 0, out=out)
    for turn, run in enumerate([graph.replay, lambda: af.max(x, 0, out=out)] * 3):
        owner.write(source, (X + turn).tobytes())
        run()
        assert owner.read(sink) == (X[-1] + turn).tobytes()


def test_assignment_changes_only_the_arrays_own_bytes(owner):
    buffer = owner.buffer(bytes(range(32)))
    x = af.wrap(buffer, (5,), "int8")
    x[...] = 100
    x[1::2] = [101, 102]
    assert owner.read(buffer) == bytes([100, 101, 100, 102, 100, *range(5, 32)])


def test_assignment_to_a_texture(owner):
    texels = np.zeros((1, 2, 3, 4), np.float32)
    image = af.wrap(owner.texture(texels, usage="TEXTURE_BINDING|STORAGE_BINDING"))
    image[...] = X[0]
    assert_array_equal(image.numpy(), texels[0] + X[0])
    with pytest.raises(af.InvalidValueError, match="normalized"):
        af.wrap(owner.texture(texels.astype(np.uint8), normalized=True))[...] = 1


def test_a_graph_over_freed_memory_raises(owner):
    buffer = owner.buffer(X.tobytes())
    x = af.wrap(buffer, X.shape, X.dtype)
    with x.device.capture() as graph:
        af.max(x, 0)
    x.device.synchronize()
    owner.free(buffer)
    with pytest.raises(af.DeviceError, match="by its owner"):
        graph.replay()


@pytest.mark.runtime("opencl")
def test_pyopencl_arrays():
    import pyopencl as cl
    import pyopencl.array as cla

    hardware = open_device("opencl").hardware.backend.runtime.queue.device
    theirs = cla.to_device(cl.CommandQueue(cl.Context([hardware])), X)
    x = af.wrap(theirs[1:])
    with x.device.capture() as graph:
        peaks = af.max(x, 0)
        with pytest.raises(af.UnsupportedError, match=r"inside capture\(\).*wrap"):
            af.max(theirs, 0)
    x[...] = -X[:2]
    assert_array_equal(theirs.get(), [X[0], *-X[:2]])
    graph.replay()
    assert_array_equal(peaks.numpy(), -X[0])
