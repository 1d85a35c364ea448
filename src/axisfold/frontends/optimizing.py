"""What optimizing a model gives, in any format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from axisfold.errors import Error
from axisfold.frontends.verification import float_allowance, largest_difference
from axisfold.tensors.dtypes import DTYPES


class MismatchError(Error):
    """The rewritten model does not give the original's results."""


@dataclass(frozen=True)
class Change:
    node: str
    kind: str  # the model's own name for the operator
    action: str | None  # None for a node that has trouble, and is left as it is
    reason: str


@dataclass(frozen=True)
class Optimized:
    changes: Sequence[Change]
    write: Callable[[IO[bytes]], object]
    #: A sentence on how the two models compared. None if they were not run.
    agreement: str | None = None
    #: The files that hold its weights, by their paths from the model's folder.
    data_files: Sequence[str] = ()


def compare_outputs(found: Mapping[str, Any], expected: Mapping[str, Any]) -> float:
    """The largest difference. Raises `MismatchError` past the tolerance that `verify` has."""
    gaps = (_difference(name, found[name], expected[name]) for name in expected)
    return max(gaps, default=0.0)


def _difference(name: str, found: Any, expected: Any) -> float:
    """Of tensors, or of sequences or maps of them."""
    if isinstance(expected, dict) and found.keys() == expected.keys():
        found, expected = [found[key] for key in expected], list(expected.values())
    if isinstance(expected, list | tuple) and len(found) == len(expected):
        pairs = zip(found, expected, strict=True)
        return max((_difference(name, *pair) for pair in pairs), default=0.0)
    ours, theirs = np.asarray(found), np.asarray(expected)
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        fault = f"is {ours.dtype} {ours.shape}, and was {theirs.dtype} {theirs.shape}"
    elif (dtype := DTYPES.get(theirs.dtype.name)) is None:
        if np.array_equal(ours, theirs):
            return 0.0
        fault = "differs"
    else:
        gap = largest_difference(ours, theirs)
        allowed = float_allowance(theirs) if dtype.is_float else 0
        if gap <= allowed:
            return gap
        fault = f"differs by {gap:.3g}, where {allowed:.3g} is allowed"
    raise MismatchError(f"the rewritten model's output {name!r} {fault}")
