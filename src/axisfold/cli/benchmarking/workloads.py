"""The reductions to time, and the JSON file that lists them."""

import dataclasses
import fnmatch
import json
import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from axisfold.errors import InvalidValueError
from axisfold.operations.problem import Problem
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import pose_problem
from axisfold.tensors.axes import Shape, as_integers, as_shape
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.layouts import BUFFER
from axisfold.tensors.tensor import Tensor

EXAMPLE = '[{"name": "pool", "op": "mean", "dtype": "float32", "shape": [8, 64], "axes": [1]}]'


@dataclass(frozen=True)
class Workload:
    """One row of a workloads file. Whether its values make sense shows when it is planned."""

    name: str
    op: str
    dtype: str
    shape: Shape
    axes: tuple[int, ...] | None
    keepdims: bool = False
    layout: str = BUFFER
    out_layout: str | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def problem(self) -> Problem:
        """The same reduction between plain buffers: enough to check a result and count bytes."""
        source = Tensor.whole(as_shape(self.shape), as_dtype(self.dtype))
        return pose_problem([self.op], source, self.axes, Limits(), keepdims=self.keepdims)


def load_workloads(path: Path | None = None, patterns: Sequence[str] = ()) -> list[Workload]:
    """The rows of a file, or the built-in ones, whose names match any of the shell patterns."""
    source = path or resources.files(__package__) / "workloads.json"
    try:
        workloads = _parse(source.read_bytes())
    except InvalidValueError as error:
        raise InvalidValueError(f"{source}: {error}") from None
    names = [workload.name for workload in workloads]
    chosen = set() if patterns else set(names)
    for pattern in patterns:
        matches = [pattern] if pattern in names else fnmatch.filter(names, pattern)
        if not matches:
            raise InvalidValueError(f"no workload matches {pattern!r}; try {', '.join(names)}")
        chosen.update(matches)
    return [workload for workload in workloads if workload.name in chosen]


def _parse(content: bytes) -> list[Workload]:
    try:
        # Given bytes, `json` works out UTF-8, UTF-16 and byte-order marks itself.
        rows = json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InvalidValueError(f"not valid JSON at {place}: {error.msg}") from None
    except (UnicodeDecodeError, RecursionError):
        raise InvalidValueError("not JSON in UTF-8 or UTF-16; save it as UTF-8") from None
    if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
        raise InvalidValueError(f"expected a list of workloads, such as {EXAMPLE}")
    workloads = [_workload(row, number) for number, row in enumerate(rows, 1)]
    _refuse_repeats([workload.name for workload in workloads], "workload name")
    return workloads


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats([key for key, _ in pairs], "key")
    return dict(pairs)


def _refuse_repeats(names: list[str], kind: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidValueError(f"the {kind} {name!r} appears {count} times; keep one")


def _workload(row: dict[str, Any], number: int) -> Workload:
    label = f"row {number}" + (f" ({row['name']!r})" if "name" in row else "")
    values = {}
    for field in dataclasses.fields(Workload):
        is_required = field.default is dataclasses.MISSING
        if is_required and field.name not in row:
            raise InvalidValueError(f"{label} has no {field.name!r}; rows look like {EXAMPLE}")
        if is_required or row.get(field.name) is not None:
            values[field.name] = _value(field.name, row[field.name], label)
    for key in sorted(row.keys() - {field.name for field in dataclasses.fields(Workload)}):
        warnings.warn(f"workload {label} has an unknown key {key!r}; ignoring it", stacklevel=1)
    return Workload(**values)


def _value(key: str, value: Any, label: str) -> Any:
    if key in ("shape", "axes"):
        try:
            if not isinstance(value, dict):
                return None if key == "axes" and value is None else as_integers(_whole(value))
        except TypeError:
            pass
        expected = "a list of integers"
    elif isinstance(value, bool if key == "keepdims" else str):
        return value
    else:
        expected = "true or false" if key == "keepdims" else "a string"
    raise InvalidValueError(f"in {label}, {key!r} must be {expected}, not {json.dumps(value)}")


def _whole(value: Any) -> Any:
    """JSON has one kind of number, and some writers spell 128 as 128.0."""
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
