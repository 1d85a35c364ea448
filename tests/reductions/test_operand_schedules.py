"""Several inputs on the paths of large jobs, in chunks, and never expanded in memory."""

import numpy as np
import pytest

import axisfold as af
from support.checks import check
from support.proxies import Spy, spied_on
from support.sweeps import sweep
from support.views import STRIDED_VIEWS

#: A function, and the keyword of its second input.
CALLS = [
    *(("mean", "where"), ("var", "where"), ("logsumexp", "where"), ("ptp", "where")),
    *(("average", "weights"), ("vecdot", "other")),
]
#: The shape, the axes and the second input's shape.
LONG_WALKS = [
    ((3, 20_011), 1, (20_011,)),
    ((3, 20_012), 1, (3, 20_012)),
    ((3001, 21), 0, (3001, 1)),
    ((2, 1500, 76), 1, (1500, 76)),
]
#: The cut falls on a reduced axis or a kept one, along which the second input moves or stays.
CHUNKED_WALKS = [
    ((30_011,), 0, (30_011,)),
    ((3, 9001), 1, (9001,)),
    ((3001, 7), 0, (3001, 1)),
    ((700, 33), 1, (33,)),
    ((5, 9, 701), (0, 2), (5, 1, 701)),
]
SMALL_BINDING = {"binding_bytes": 16384}


def check_call(device, call, walk, second=None, **settings):
    (op, name), (shape, axis, second_shape) = call, walk
    axis = axis - len(shape) if isinstance(axis, int) else axis
    settings[name] = {"data": second_shape, **(second or {})}
    assert check(device, op, shape, axis, **settings) is not None


@sweep(3, slow=1, call=CALLS, walk=LONG_WALKS, of=("float32", "float16", "int8"))
def test_splits_that_merge_in_their_own_pass(device, call, walk, of):
    before = device.counters.dispatches
    check_call(device, call, walk, of=of, schedule="merging", limits={"workgroup_size": 256})
    assert device.counters.dispatches == before + 1


@sweep(3, slow=1, call=CALLS, walk=LONG_WALKS, of=("float32", "float16", "uint8"))
def test_full_trips_and_then_a_last_one(device, call, walk, of):
    check_call(device, call, walk, {"resident": True}, of=of, schedule="trips", resident=True)


@sweep(2, slow=1, call=CALLS, walk=CHUNKED_WALKS, view=(None, *STRIDED_VIEWS), resident=(0, 1, 2))
def test_chunks(device, call, walk, view, resident):
    before = device.counters.dispatches
    second = {"view": view, "resident": resident > 0}
    check_call(device, call, walk, second, resident=resident > 1, limits=SMALL_BINDING)
    assert device.counters.dispatches > before + 1


@sweep(1, call=CALLS[-2:], view=(None, "transposed"))
def test_chunks_when_only_the_second_input_is_too_large(device, call, view):
    second = {"view": view, "resident": True, "of": "int32"}
    check_call(device, call, ((90, 101), 1, (90, 101)), second, of="int8", limits=SMALL_BINDING)


@pytest.mark.long
@sweep(1, op=("sum", "nanprod"), walk=CHUNKED_WALKS)
def test_initial_counts_once_across_chunks(device, op, walk):
    check(device, op, *walk[:2], of="int32", initial=3, limits=SMALL_BINDING)


@pytest.mark.long
@pytest.mark.runtime("opencl")
@sweep(1, call=CALLS, walk=[((131, 33_001), 0, (131, 1)), ((9001, 501), 0, (9001, 501))])
def test_large_column_walks_on_an_opencl_cpu(call, walk):
    found = [each for each in af.devices() if each.limits.device_class == "cpu"]
    if not found or found[0].api != "opencl":
        pytest.skip("there is no OpenCL CPU device")
    check_call(found[0], call, walk)


@sweep(2, slow=1, call=[CALLS[0], *CALLS[-2:]], resident=(False, True), strided=(False, True))
def test_a_broadcast_input_is_never_expanded(device, call, resident, strided):
    """Not one of a smaller shape, nor one that NumPy has broadcast to the shape of x."""
    (op, name), fresh = call, spied_on(device, Spy())
    x = np.ones((512, 256), np.uint8)
    row = np.ones(256, bool if name == "where" else np.float32)
    source = af.asarray(x, device=fresh) if resident else x
    second = np.broadcast_to(row, x.shape) if strided else row
    if op == "vecdot":
        result = af.vecdot(source, second, device=fresh)
    else:
        result = getattr(af, op)(source, 1, device=fresh, **{name: second})
    np.testing.assert_array_equal(np.asarray(result), 256 if op == "vecdot" else 1)
    assert fresh.counters.uploaded_bytes <= x.nbytes + 2 * row.nbytes
    assert fresh.counters.allocated_bytes < 1.5 * x.nbytes
