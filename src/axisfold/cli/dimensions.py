"""`--dim`, which gives a named extent its size or its bounds."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from axisfold.cli.options import option
from axisfold.cli.parsing import MOST_DIGITS, shape_items
from axisfold.errors import InvalidValueError
from axisfold.extents.dim import Dim

BoundsOption = Annotated[
    list[str] | None,
    option(
        "--dim",
        "NAME=MIN:MAX",
        "An extent that is known only at run time: seq=1:2048. Or its one size: batch=1. "
        "May repeat.",
    ),
]


def parse_dims(texts: Sequence[str] | None, takes_bounds: bool = False) -> dict[str, int]:
    """`NAME=N`; and if it `takes_bounds`, `NAME=MIN:MAX` or `NAME=MIN:MAX:TYPICAL` as a `Dim`."""
    dims = {}
    for text in texts or ():
        name, _, given = (each.strip() for each in text.rpartition("="))
        parts = [each.strip() for each in given.split(":")]
        are_sizes = all(each.isdecimal() and len(each) <= MOST_DIGITS for each in parts)
        if not (name and are_sizes and len(parts) <= 1 + 2 * takes_bounds):
            bounds = ", or bounds, such as seq=1:2048" * takes_bounds
            raise InvalidValueError(
                f"--dim takes a name and a size, such as batch=1{bounds}, not {text!r}"
            )
        least, *rest = map(int, parts)
        dims[name] = Dim(name, rest[0], least, *rest[1:]) if rest else least
    return dims


def parse_named_extents(texts: Sequence[str] | None, typed: Sequence[str | None]) -> dict[str, int]:
    """For shapes and options that were typed, which must use them all."""
    dims = parse_dims(texts, takes_bounds=True)
    if numbers := [name for name in dims if name.isdecimal()]:
        raise InvalidValueError(f"--dim takes a name, and {numbers[0]} is a number in a shape")
    if unused := [name for name in dims if not any(_names(name, each, dims) for each in typed)]:
        raise InvalidValueError(
            f"--dim gives {unused[0]}, which is in no shape; it is for a model's open extents, "
            f"or for a name in --shape, as in 1x{unused[0]}"
        )
    return dims


def _names(name: str, text: str | None, dims: Mapping[str, int]) -> bool:
    """As a whole extent, and not as part of another name or as the x between two."""
    try:
        return name in shape_items(text or "()", dims)
    except InvalidValueError:  # Whoever reads it for its value says what is wrong with it.
        return name in (text or "")
