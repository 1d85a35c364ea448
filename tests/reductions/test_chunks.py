"""Arrays larger than one binding, which are reduced in chunks whose states merge."""

import os

import numpy as np
import pytest

import axisfold as af
from support.checks import check
from support.names import ARG_OPS, OPS, STRATEGIES
from support.sweeps import sweep
from support.views import STRIDED_VIEWS

SMALL_BINDING = {"binding_bytes": 16384}
#: The cut falls on a reduced axis, on a kept one, or on both.
WALKS = [((30_011,), 0), ((3, 9001), 1), ((3001, 7), 0), ((700, 33), 1), ((5, 9, 701), (0, 2))]


def check_in_chunks(device, *arguments, **settings):
    before = device.counters.dispatches
    if check(device, *arguments, limits=SMALL_BINDING, **settings) is not None:
        assert device.counters.dispatches > before + 1


@sweep(7, slow=2, op=OPS, walk=WALKS, resident=(False, True))
def test_every_function(device, op, walk, resident):
    for values in ("ordinary", "special"):
        check_in_chunks(device, op, *walk, values=values, resident=resident)


@sweep(4, op=ARG_OPS, last=(False, True), view=(None, *STRIDED_VIEWS), walk=WALKS[::2])
def test_ties_across_chunks_go_by_the_global_index(device, op, last, view, walk):
    check_in_chunks(device, op, *walk, values="ties", last=last, view=view, resident=True)


def test_a_winner_on_either_side_of_every_cut(device):
    for position in (0, 4031, 4032, 4095, 4096, 8191, 8192, 12287, 12288, 19_999):
        x = np.zeros(20_000, np.float32)
        x[position] = 1
        assert check(device, "argmax", x, limits=SMALL_BINDING) == position


@sweep(3, of=("float32", "float16", "int8", "int64"), strategy=STRATEGIES, walk=WALKS)
def test_dtypes_and_strategies(device, of, strategy, walk):
    check_in_chunks(device, "sum", *walk, of=of, strategy=strategy)


@sweep(
    2,
    op=("max", "argmin", "any"),
    of=("float32", "uint8"),
    walk=[((3, 20_001), 0), ((20_001, 3), 1)],
)
def test_a_result_larger_than_a_binding(device, op, of, walk):
    check_in_chunks(device, op, *walk, of=of)


@sweep(2, layout=("tflite-buffer", "tflite-phwc4"), axes=[(1, 2), (3,), None], op=("sum", "argmax"))
def test_packed_buffers(device, layout, axes, op):
    check_in_chunks(device, op, (2, 30, 31, 10), axes, layout=layout)


@sweep(1, walk=WALKS)
def test_stats(device, walk):
    check_in_chunks(device, ("min", "argmax", "var"), *walk, values="offset")


@sweep(1, op=("mean", "max"), walk=WALKS)
def test_quantized(device, op, walk):
    check_in_chunks(device, op, *walk, of="int16", quant=(0.5, 3), out_quant=(0.7, -4))


def huge_ones(device, count, dtype):
    """On a real GPU, if the host has room for several tests like this at once."""
    if not device.is_gpu:
        pytest.skip("gigabytes are too slow without a real GPU")
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 24 << 30:
        pytest.skip("the host has under 24 GiB of memory")
    return np.ones(count, dtype)


def placed(device, x, resident):
    try:
        return af.asarray(x, device=device) if resident else x
    except af.OutOfMemoryError as error:
        pytest.skip(str(error))


@pytest.mark.long
@pytest.mark.parametrize("resident", [False, True])
def test_six_gigabytes(device, resident):
    x = huge_ones(device, (1500, 1_000_003), np.float32)
    x[1499, 999_999], x[700, 5] = 9, -7
    source = placed(device, x, resident)

    def reduce(op, axis=None):
        result = getattr(af, op)(source, axis, device=device)
        return result.numpy() if resident else result

    assert (reduce("argmax"), reduce("argmin")) == (1499 * 1_000_003 + 999_999, 700 * 1_000_003 + 5)
    np.testing.assert_allclose(reduce("sum"), x.size, rtol=1e-5)
    np.testing.assert_allclose(reduce("sum", 1), x.sum(axis=1, dtype=np.float64), rtol=1e-5)
    np.testing.assert_array_equal(reduce("min", 0), x.min(axis=0))


@pytest.mark.long
@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize("count", [2**31 + 1001, 2**32 + 1001])
def test_more_elements_than_32_bits_count(device, count, resident):
    x = huge_ones(device, count, np.uint8)
    x[[count - 900, count - 2]], x[count - 500] = 3, 0
    names = ("sum", "count_nonzero", "argmax", "argmin")
    results = af.stats(placed(device, x, resident), names, device=device)
    values = [int(result.numpy() if resident else result) for result in results]
    assert values == [count + 3, count - 1, count - 900, count - 500]
