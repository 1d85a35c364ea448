"""Host arrays that pass through the device a window at a time. Here the window is tiny."""

import os
import sys
import tracemalloc

import numpy as np
import pytest

import axisfold as af
from axisfold.engine.run import progress, streaming
from support.oracle import expect
from support.proxies import Spy, spied_on
from support.sweeps import sweep
from support.values import make_mask, make_values, make_weights, poisoned

WINDOW = 16 << 10
VIEWS = {
    "plain": lambda x: x,
    "fortran": np.asfortranarray,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "sliced": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "unaligned": lambda x: np.frombuffer(b"-" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
}


@pytest.fixture(autouse=True)
def tiny_windows(monkeypatch):
    monkeypatch.setattr(streaming, "WINDOW_BYTES", WINDOW)
    monkeypatch.setattr(streaming, "SKIPPED_GAP_BYTES", WINDOW // 256)


@pytest.fixture
def fresh(device):
    """The device with no plans for other windows, and no pooled memory."""
    return spied_on(device, Spy())


def mapped(folder, x):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy", mmap_mode="r")


@sweep(2, view=VIEWS, axis=(None, 0, 1))
def test_any_view_of_a_memmap_streams_in_bounded_memory(device, fresh, tmp_path, view, axis):
    x = make_values("ties", ["argmax"], (320, 256), axis, "float32")
    expect("argmax", x, axis).assert_matches(
        af.argmax(VIEWS[view](mapped(tmp_path, x)), axis, device=fresh)
    )
    assert fresh.counters.allocated_bytes <= 4 * WINDOW < x.nbytes / 4
    assert fresh.counters.uploaded_bytes < 1.5 * x.nbytes


@pytest.mark.long
@sweep(1, view=("plain", "fortran", "swapped"), op=("var", "sum"), dtype=("int16", "float16"))
def test_a_memmap_streams_into_a_memmap(device, fresh, tmp_path, view, op, dtype):
    x = make_values("ordinary", [op], (203, 301), 1, dtype)
    wanted = expect(op, x, 1)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", wanted.dtype, (203,))
    assert getattr(af, op)(mapped(tmp_path, VIEWS[view](x)), 1, out=out, device=fresh) is out
    wanted.assert_matches(out)


@sweep(1, view=("fortran", "plain", "reversed"), axis=(0, 1, 2), dtype=("uint8", "float32"))
def test_results_larger_than_a_window_are_copied_about_once(device, fresh, view, axis, dtype):
    shape = [211, 223]
    shape.insert(axis, 3)
    x = make_values("ordinary", ["max"], tuple(shape), axis, dtype)
    result = af.max(VIEWS[view](x), axis, device=fresh)
    np.testing.assert_array_equal(result, x.max(axis), strict=True)
    assert result.nbytes > 2 * WINDOW
    assert fresh.counters.allocated_bytes <= 5 * WINDOW
    assert fresh.counters.uploaded_bytes < 1.5 * (x.nbytes + result.nbytes)
    assert fresh.counters.downloaded_bytes < 1.5 * result.nbytes


@pytest.mark.parametrize("keepdims", [False, True])
def test_a_large_out_is_in_c_order_whatever_the_input(keepdims):
    x = np.asfortranarray(make_values("ordinary", ["max"], (101, 2, 103), 1, "float32"))
    wanted = x.max(1, keepdims=keepdims)
    out = np.empty(wanted.shape, np.float32)
    for result in (
        af.max(x, 1, keepdims=keepdims, out=out, device="numpy"),
        af.max(x, 1, keepdims=keepdims, device="numpy"),
    ):
        np.testing.assert_array_equal(result, wanted, strict=True)
    af.device("numpy").plans.clear()


@sweep(1, view=("plain", "swapped"))
def test_the_gaps_between_a_few_columns_are_not_copied(device, fresh, view):
    """The states of a whole row do not fit, so each pass takes a strip of several rows."""
    x = make_values("ordinary", ["sum"], (12, 4096), 0, "int8" if view == "plain" else "int16")
    np.testing.assert_array_equal(af.sum(VIEWS[view](x), 0, device=fresh), x.sum(0), strict=True)
    assert fresh.counters.uploaded_bytes < 1.5 * (x.nbytes + 4096 * 8)


@sweep(2, slow=1, view=VIEWS, mask_view=("plain", "fortran", "reversed"), axis=(None, 0, 1))
def test_a_mask_streams_beside_its_array(device, fresh, tmp_path, view, mask_view, axis):
    mask = make_mask("slices", (320, 256))
    x = poisoned(make_values("ordinary", ["mean"], mask.shape, axis, "float32"), mask, "mean")
    result = af.mean(
        VIEWS[view](x), axis, where=VIEWS[mask_view](mapped(tmp_path, mask)), device=fresh
    )
    expect("mean", x, axis, where=mask).assert_matches(result)
    assert fresh.counters.allocated_bytes <= 5 * WINDOW
    assert fresh.counters.uploaded_bytes < 1.5 * (x.nbytes + mask.nbytes)


@sweep(1, view=VIEWS, axis=(0, 1), shape=((320, 256), (320, 1), (1, 256)))
def test_weights_stream_at_their_own_size(device, fresh, view, axis, shape):
    x = make_values("ordinary", ["mean"], (320, 256), axis, "uint8")
    weights = make_weights("ordinary", shape, "float32")
    result = af.average(x, axis, VIEWS[view](weights), device=fresh)
    expect("average", x, axis, weights=weights).assert_matches(result)
    assert fresh.counters.allocated_bytes <= 5 * WINDOW
    assert fresh.counters.uploaded_bytes < 1.5 * (x.nbytes + weights.nbytes)


def test_the_numpy_device_never_expands_an_operand():
    x, row = np.ones((4096, 1024), np.float32), np.arange(1024, dtype=np.float32)
    tracemalloc.start()
    result = af.vecdot(x, row, where=row < 4, device="numpy")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(result, 6)
    assert peak < x.nbytes / 2


@pytest.mark.parametrize("view", VIEWS)
def test_the_numpy_device_never_copies_its_input(view):
    x = np.tile(np.arange(1024, dtype=np.float32), (4096, 1))
    given = VIEWS[view](x)
    tracemalloc.start()
    result = af.sum(given, 0, device="numpy")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(result, 4096 * x[0])
    assert peak < x.nbytes / 4


def test_only_a_terminal_gets_a_progress_bar(device, fresh, monkeypatch, capfd):
    x = np.ones((320, 256), np.float32)
    monkeypatch.setattr(progress, "PROGRESS_BYTES", x.nbytes)
    assert af.argmax(x, device=fresh) == 0
    assert capfd.readouterr() == ("", "")

    screen, terminal = os.openpty()
    with open(terminal, "w") as stderr, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stderr)
        monkeypatch.setenv("TERM", "xterm")
        af.argmax(x, device=fresh)
        monkeypatch.undo()
        print("done", file=stderr, flush=True)
        text = b""
        while b"done" not in text:
            text += shown.read(1 << 16)
    assert b"Reducing" in text and b"100%" in text
