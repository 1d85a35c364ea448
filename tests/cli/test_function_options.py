"""The functions that are no reductions, by name, on the `numpy` device."""

import numpy as np
import pytest

import axisfold as af
from support.command import fails, succeeds

X = np.random.default_rng(0).normal(size=(2, 6, 5)).astype(np.float32)
ROW = np.float32([1, 2, 0, 5, 3])
LABELS = np.int32([3, 0, 3, 9, 1])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")
    for name, values in {"x": X, "row": ROW, "labels": LABELS}.items():
        np.save(f"{name}.npy", values)


CALLS = {
    "softmax x.npy --axis 1": lambda: af.softmax(X, 1),
    "layer_norm x.npy --weight row.npy --bias row.npy --eps 0.5": lambda: af.layer_norm(
        X, ROW, ROW, eps=0.5
    ),
    "group_norm x.npy --groups 5 --channel-axis -1": lambda: af.group_norm(X, 5, channel_axis=2),
    "normalize x.npy --ord 1": lambda: X / abs(X).sum(-1, keepdims=True),
    "cumsum x.npy --axis 2 --reverse --exclusive": lambda: X.sum(2, keepdims=True) - X.cumsum(2),
    "histogram x.npy --bins 4 --range -1,1 --density": lambda: np.histogram(X, 4, (-1, 1), True)[0],
    "histogram x.npy --bins 7": lambda: np.histogram(X, 7)[0],
    "bincount labels.npy": lambda: np.bincount(LABELS),
    "histogram x.npy --bins -1,0,3": lambda: np.histogram(X, [-1, 0, 3])[0],
    "bincount labels.npy --length 4 --weights row.npy": lambda: np.array([2, 3, 0, 1]),
    "percentile x.npy --q 10,90 --axis 1 --method lower": lambda: np.percentile(
        X, [10, 90], 1, method="lower"
    ),
    "quantile x.npy --q 0.5, --keepdims": lambda: np.quantile(X, [0.5], keepdims=True),
}


@pytest.mark.parametrize("call", CALLS)
def test_reduce(call):
    assert "check passed" in succeeds("reduce", *call.split(), "--check", "-o", "out.npy")
    found, right = np.load("out.npy"), CALLS[call]()
    assert found.shape == right.shape
    np.testing.assert_allclose(found, right, rtol=1e-5, atol=1e-6)


def test_top_k_saves_both_results():
    succeeds("reduce", "top_k", "row.npy", "--k", 2, "--smallest", "-o", "best.npz")
    saved = {name: each.tolist() for name, each in np.load("best.npz").items()}
    assert saved == {"values": [0, 1], "indices": [2, 0]}


@pytest.mark.parametrize(
    "call",
    [
        "rms_norm --weight 384",
        "cumsum --axis 0",
        "histogram --bins 256 --range 0,1",
        "median --axis 1",
        "top_k --k 50",
    ],
)
def test_explain(call):
    out = succeeds("explain", *call.split(), "--shape", "4096x384", "--profile", "mali")
    assert out.startswith(f"{call.split()[0]} of float32 (4096, 384)") and "pass 1:" in out


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("top_k row.npy", "top_k needs --k"),
        ("top_k row.npy --k 2 -o best.npy", "save them as a .npz file"),
        ("top_k row.npy --k 1.5", "k must be an integer"),
        ("nanquantile row.npy", "nanquantile needs --q"),
        ("quantile row.npy --q half", "--q takes a number"),
        ("histogram --random 9 --bins 4", "needs --range"),
        ("bincount --random 9 --dtype uint8", "needs --length"),
        ("group_norm x.npy", "needs --groups"),
        ("softmax x.npy --keepdims", "takes no option 'keepdims'"),
        ("sum x.npy --eps 1", "'eps'"),
    ],
)
def test_mistakes(call, message):
    assert message in fails("reduce", *call.split())
