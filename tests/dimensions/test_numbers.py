"""Arithmetic on run-time numbers gives what it does on plain ones, within the bounds it states."""

import operator
import random

import pytest

import axisfold as af
from axisfold.extents.evaluation import evaluated
from axisfold.extents.symbolic import common_factor, highest, larger, lowest, smaller, typical

DIMS = af.Dim("a", max=9), af.Dim("b", min=2, max=1000, typical=37), af.Dim("c", max=1 << 20)


def expression(rng, depth):
    """A function of the three dimensions."""
    if not depth:
        pick = rng.choice([0, 1, 2, None, None])
        number = rng.choice([-5, 0, 1, 2, 3, 4, 16, 48])
        return lambda dims: number if pick is None else dims[pick]
    left, right = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    join = rng.choice([operator.add, operator.sub, operator.mul, smaller, larger, *"//%%"])
    if join not in ("/", "%"):
        return lambda dims: join(left(dims), right(dims))
    return lambda dims: divmod(left(dims), larger(right(dims), 1))[join == "%"]


def test_random_expressions_keep_their_values_and_bounds():
    rng = random.Random(0)
    for _ in range(600):
        function = expression(rng, rng.randint(1, 4))
        unknown = function(DIMS)
        assert typical(unknown) == function(list(map(typical, DIMS))), unknown
        for _ in range(8):
            values = [rng.choice([x.min, x.max, rng.randint(x.min, min(x.max, 50))]) for x in DIMS]
            expected = function(values)
            assert evaluated(unknown, dict(zip("abc", values, strict=True))) == expected, unknown
            assert lowest(unknown) <= expected <= highest(unknown), (unknown, values)
            assert expected % (common_factor(unknown) or 1) == 0, (unknown, values)


def test_only_what_holds_for_every_extent_is_answered():
    a, b, _ = DIMS
    assert a * b - a > 0
    assert (a * b) // b == a
    assert 8 * a % 4 == 0
    with pytest.raises(af.UnsupportedError, match="only at run time"):
        assert a < b
    with pytest.raises(TypeError):
        range(a)
