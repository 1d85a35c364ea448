"""Checking what a plan is given against what it was made for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from axisfold.api.array import Array
from axisfold.api.inputs import further_inputs
from axisfold.errors import InvalidValueError, OptionError
from axisfold.operations.definition import OTHER, X
from axisfold.operations.inputs import Input
from axisfold.tensors.dtypes import as_dtype


def rotations(given: Mapping[str, Any]) -> dict[str, Sequence[Array]]:
    """For timing: each input's arrays, which are all alike. A further one may be one array."""
    _, *further = given
    lists = dict(given) | {x: [given[x]] for x in further if isinstance(given[x], Array)}
    for name, arrays in lists.items():
        if not (
            isinstance(arrays, Sequence)
            and arrays
            and all(isinstance(x, Array) and x._tensor == arrays[0]._tensor for x in arrays)
        ):
            raise _unfit_for_timing(name)
    return lists


def check_whole(planned: Input, given: Array) -> None:
    if replace(given._tensor, form=planned.tensor.form) != planned.tensor:
        raise _unfit_for_timing(planned.name)


def _unfit_for_timing(name: str) -> InvalidValueError:
    return InvalidValueError(
        f"for {name}, time needs a list of whole arrays of the planned shape, dtype and layout"
    )


def further_of(keywords: dict[str, Any]) -> dict[str, Any]:
    """Takes them out of `keywords`. `vecdot` calls its own `y`, so that name serves as well."""
    if (y := keywords.pop("y", None)) is not None and keywords.setdefault(OTHER, y) is not y:
        raise OptionError("y and other mean the same; give only one")
    return further_inputs(keywords)


def check_input(planned: Input, given: Any) -> None:
    tensor = planned.tensor
    pairs: dict[str, tuple[object, object]] = {"shape": (tensor.shape, given.shape)}
    if isinstance(given, Array):
        pairs["dtype"] = tensor.dtype, given._tensor.dtype
        pairs |= {
            "layout": (tensor.layout_name, given.layout),
            "quant": (tensor.quant, given.quant),
        }
    else:
        pairs["dtype"] = tensor.dtype, as_dtype(given.dtype)
    whose = f"{planned.name} of " * (planned.name != X)
    for what, (expected, found) in pairs.items():
        if expected != found:
            raise InvalidValueError(
                f"this plan is for {whose}{what} {expected}, not {found}; make another plan"
            )
