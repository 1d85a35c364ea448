"""Axes, shapes and numbers, as people type them."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from axisfold.errors import AxisError, InvalidValueError
from axisfold.tensors.axes import Shape, as_open_shape
from axisfold.tensors.quant import Quant

BRACKETS = ("()", "[]")
#: Python reads no longer integer.
MOST_DIGITS = sys.int_info.default_max_str_digits
#: Documents and web pages turn a hyphen into these.
MINUS_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")
COMMA_OR_SPACE = r"\s*,\s*|\s+"
TIMES = r"\s*[xX\N{MULTIPLICATION SIGN}]\s*"


def parse_axes(text: str) -> tuple[int, ...] | None:
    """`2,3`, `2 3`, `(2, 3)` or `-1`. `()` is no axis; `all` and `None` are every axis."""
    if text.strip().lower() in ("all", "none"):
        return None
    try:
        return tuple(int(item) for item in _items(text, COMMA_OR_SPACE))
    except ValueError:
        raise AxisError(f"--axis takes integers such as 2,3 or -1, not {text!r}") from None


def parse_axis_options(texts: Sequence[str]) -> tuple[int, ...] | None:
    """All that they name: `--axis 2 --axis 3` is `--axis 2,3`."""
    groups = list(map(parse_axes, texts))
    return None if None in groups else tuple(axis for group in groups for axis in group or ())


def parse_shape(text: str, dims: Mapping[str, int] | None = None) -> Shape:
    """`1x128x7`, or any form of `parse_axes`. `()` is rank 0. An extent may name one of `dims`."""
    items = shape_items(text, dims)
    return as_open_shape([dims[each] if dims and each in dims else int(each) for each in items])


def shape_items(text: str, dims: Mapping[str, int] | None) -> list[str]:
    separator, names = f"{TIMES}|{COMMA_OR_SPACE}", sorted(dims or (), key=len, reverse=True)
    # A name may have an x of its own, so each item is taken whole before a separator is sought.
    item = "|".join([*map(re.escape, names), r"[-+]?\d+(?:_\d+)*"])
    inner = _inside(text)
    items = re.findall(f"({item})(?:{separator}|$)", inner or "")
    is_shape = inner is None or re.fullmatch(f"(?:{item})(?:(?:{separator})(?:{item}))*", inner)
    if not is_shape or any(len(each) > MOST_DIGITS and each not in names for each in items):
        hint = "; give a name in it its bounds with --dim NAME=MIN:MAX" * (dims is not None)
        raise InvalidValueError(f"a shape looks like 1x2048x7x7, not {text!r}{hint}")
    return items


def parse_quant(text: str | None) -> Quant | None:
    """`SCALE` or `SCALE,ZERO_POINT`."""
    if text is None:
        return None
    try:
        scale, *rest = _items(text, COMMA_OR_SPACE)
        (zero_point,) = rest or ["0"]
        numbers = float(scale), int(zero_point)
    except ValueError:
        raise InvalidValueError(
            f"quantization is a scale and a zero point, such as 0.05,-128, not {text!r}"
        ) from None
    return Quant(*numbers)


def parse_number(text: str | None, option: str) -> int | float | None:
    """An integer where the text is one, since a float cannot hold every 64-bit value."""
    if text is None:
        return None
    for kind in (int, float):
        try:
            return kind(text.translate(MINUS_SIGNS))
        except ValueError:
            continue
    raise InvalidValueError(f"{option} takes a number, not {text!r}")


def parse_numbers(text: str | None, option: str) -> int | float | tuple[Any, ...] | None:
    """One number, or a tuple where there are commas, spaces or brackets."""
    if text is None:
        return None
    numbers = tuple(parse_number(item, option) for item in _items(text, COMMA_OR_SPACE))
    return numbers[0] if len(numbers) == 1 and not set(text) & set(",([") else numbers


def _items(text: str, separator: str) -> list[str]:
    return [] if (inner := _inside(text)) is None else re.split(separator, inner)


def _inside(text: str) -> str | None:
    """Without its brackets and a last comma. Empty brackets have `None`."""
    text = text.translate(MINUS_SIGNS).strip()
    if text[:1] + text[-1:] in BRACKETS:
        text = text[1:-1].strip()
        if not text:
            return None
    return text.removesuffix(",").strip()
