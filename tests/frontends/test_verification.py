"""How a difference from a model's runtime is judged."""

from dataclasses import replace

import numpy as np
import pytest

import axisfold as af
from axisfold.frontends.node import Node
from axisfold.frontends.verification import Observation, compare

QUANT = af.Quant(0.5)


@pytest.mark.parametrize(
    ("values", "theirs", "status", "difference"),
    [
        (np.float32([1, 2]), np.float32(3), "same", 0),
        (np.float32([1, 2]), np.float32(3.5), "differs", 0.5),
        (np.float32([1, 2]), np.float32([3]), "differs", np.inf),
        (np.float32([1, np.nan]), np.float32(np.nan), "same", 0),
        (np.float32([1, np.nan]), np.float32(1), "differs", np.inf),
        (np.float32([1024, -1024]), np.float32(2**-12), "same", 2**-12),
        (np.int64([2**60, 2]), np.int64(2**60 + 3), "differs", 1),
        (np.int8([1, 2]), np.int8(4), "same", 1),
        (np.int8([1, 2]), np.int8(5), "differs", 2),
    ],
)
def test_judgements(one_device, values, theirs, status, difference):
    node = Node("node", "SUM", ("sum",), values.shape, values.dtype.name)
    if values.dtype == np.int8:
        node = replace(node, quant=QUANT, options={"out_quant": QUANT})
    found = compare(Observation(node, values, (np.asarray(theirs),)), one_device)
    assert (found.status, found.difference) == (status, difference)


@pytest.mark.parametrize("is_fused", [False, True])
def test_a_wrong_result_is_blamed_on_axisfold(one_device, monkeypatch, is_fused):
    monkeypatch.setattr(Node, "__call__", lambda *_: np.asarray(np.float32(4)))
    node = Node("node", "SUM", ("sum",), (2,), "float32", is_fused=is_fused)
    seen = Observation(node, np.float32([1, 2]), (np.asarray(np.float32(3)),))
    found = compare(seen, one_device)
    assert found.status == "wrong" and found.fails(fused=False)
