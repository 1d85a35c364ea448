"""The formulas that exporters write for a layer norm or an RMS norm."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from axisfold.frontends.norms.terms import Mean, Terms


@dataclass(frozen=True)
class Formula:
    op: Literal["layer_norm", "rms_norm"]
    #: Its input, by the name that each of its readers knows it by. They differ only by casts.
    reads: tuple[str, ...]
    axes: tuple[int, ...]
    eps: float
    gain: str | None = None
    bias: str | None = None


def formulas(terms: Terms[Any], name: str) -> Iterator[Formula]:
    """The ways in which this value is a norm. A gain or bias is one only if it is mixed in."""
    for numerator, root in terms.operands(name, "Div"):
        yield from _scaled(terms, numerator, terms.base(root, 0.5))
    for numerator, factor in terms.operands(name, "Mul"):
        yield from _times(terms, numerator, factor)
    # Keras: x * factor + (bias - mean * factor).
    for product, shift in terms.operands(name, "Add"):
        for x, factor in terms.operands(product, "Mul"):
            for bias, moved in terms.operands(shift, "Sub"):
                for centre, same in terms.operands(moved, "Mul"):
                    if terms.origin(same) == terms.origin(factor):
                        found = _with_gain(terms, factor, x, centre)
                        yield from (replace(each, bias=bias) for each in found)


def _times(terms: Terms[Any], numerator: str, factor: str) -> Iterator[Formula]:
    yield from _scaled(terms, numerator, terms.base(factor, -0.5))
    # Flax: (x - mean) * (rsqrt(variance + eps) * gain).
    for inverse, gain in terms.operands(factor, "Mul"):
        found = _scaled(terms, numerator, terms.base(inverse, -0.5))
        yield from (replace(each, gain=gain) for each in found)


def _with_gain(terms: Terms[Any], factor: str, x: str, centre: str) -> Iterator[Formula]:
    for inverse, gain in terms.operands(factor, "Mul"):
        for variance, eps in _padded(terms, terms.base(inverse, -0.5)):
            found = _layer_norms(terms, x, centre, variance, eps)
            yield from (replace(each, gain=gain) for each in found)


def _scaled(terms: Terms[Any], numerator: str, radicand: str | None) -> Iterator[Formula]:
    """`numerator / sqrt(radicand)`."""
    for variance, eps in _padded(terms, radicand):
        for x, centre in terms.operands(numerator, "Sub"):
            yield from _layer_norms(terms, x, centre, variance, eps)
        squares = _mean_square(terms, variance)
        if squares and terms.origin(squares.of) == terms.origin(numerator):
            yield Formula("rms_norm", (numerator, squares.of), squares.axes, eps)


def _padded(terms: Terms[Any], radicand: str | None) -> Iterator[tuple[str, float]]:
    if radicand:
        yield radicand, 0.0
        for variance, constant in terms.operands(radicand, "Add"):
            if (eps := terms.number(constant)) is not None and 0 <= eps < math.inf:
                yield variance, eps


def _layer_norms(
    terms: Terms[Any], x: str, centre: str, variance: str, eps: float
) -> Iterator[Formula]:
    if mean := terms.mean(centre):
        for other, *means in _variances(terms, variance):
            reads = (x, mean.of, other, *(each.of for each in means[1:]))
            has_same_axes = all(each.axes == mean.axes for each in means)
            if has_same_axes and len(set(map(terms.origin, reads))) == 1:
                yield Formula("layer_norm", reads, mean.axes, eps)


def _variances(terms: Terms[Any], name: str) -> Iterator[tuple[str, Mean, Mean]]:
    """What it may be the variance of, with the outer mean of squares and the inner mean."""
    if squares := _mean_square(terms, name):
        for x, centre in terms.operands(squares.of, "Sub"):
            if mean := terms.mean(centre):
                yield x, squares, mean
    for first, second in terms.operands(name, "Sub"):
        squares, centre = _mean_square(terms, first), terms.base(second, 2) or ""
        if squares and (mean := terms.mean(centre)):
            yield squares.of, squares, mean
    for clipped, least in terms.operands(name, "Max"):
        if terms.number(least) == 0:
            yield from _variances(terms, clipped)


def _mean_square(terms: Terms[Any], name: str) -> Mean | None:
    mean = terms.mean(name)
    base = terms.base(mean.of, 2) if mean else None
    return Mean(base, mean.axes) if mean and base else None
