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

from axisfold.api.spec import Spec, tensor_of
from axisfold.errors import InvalidValueError
from axisfold.operations.definition import DEFINITIONS, OTHER, WEIGHTS, WHERE
from axisfold.operations.problem import Problem
from axisfold.planning.device.limits import Limits
from axisfold.planning.posing import pose_problem
from axisfold.tensors.axes import Shape, as_integers
from axisfold.tensors.layouts import BUFFER

EXAMPLE = '[{"name": "pool", "op": "mean", "dtype": "float32", "shape": [8, 64], "axes": [1]}]'
PLAIN_FILE = "workloads.json"
EVERY_FILE = (PLAIN_FILE, "workloads-fused.json")
#: The ops with a second operand: the function that each calls, and its keyword for `other`.
PAIRED_OPS = {
    "masked_mean": ("mean", WHERE),
    "weighted_mean": ("average", WEIGHTS),
    "vecdot": ("vecdot", OTHER),
}
_COUNTS = ("groups", "k", "bins")


@dataclass(frozen=True)
class Workload:
    """One row of a workloads file. Whether its values make sense shows when it is planned."""

    name: str
    op: str
    dtype: str
    shape: Shape
    axes: tuple[int, ...] | None = None
    keepdims: bool = False
    layout: str = BUFFER
    out_layout: str | None = None
    other: Shape | None = None  # of a second operand
    groups: int | None = None
    k: int | None = None
    bins: int | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_paired(self) -> bool:
        return self.op in PAIRED_OPS

    @property
    def exists(self) -> bool:
        return _exists(self.op)

    @property
    def function(self) -> str:
        if not self.exists:
            # Not the planner's message, whose list of names would repeat for each such row.
            raise InvalidValueError(f"unknown reduction {self.op!r}; see axisfold reduce --help")
        return PAIRED_OPS[self.op][0] if self.is_paired else self.op

    @property
    def further_inputs(self) -> dict[str, Spec]:
        if not self.is_paired:
            return {}
        _, name = PAIRED_OPS[self.op]
        return {name: Spec(self.other, "bool" if name == WHERE else self.dtype)}

    @property
    def problem(self) -> Problem:
        """The same reduction between plain buffers: enough to check a result and count bytes."""
        names, source = [self.function], tensor_of(Spec(self.shape, self.dtype))
        further = {name: tensor_of(spec) for name, spec in self.further_inputs.items()}
        return pose_problem(names, source, self.axes, Limits(), keepdims=self.keepdims, **further)


def load_workloads(
    path: Path | None = None, patterns: Sequence[str] = (), built_in: Sequence[str] = (PLAIN_FILE,)
) -> list[Workload]:
    """The rows of a file, or of built-in ones, whose names match any of the shell patterns."""
    workloads = []
    for source in [path] if path else [resources.files(__package__) / name for name in built_in]:
        try:
            workloads += _parse(source.read_bytes())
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
    required, unused = _keys_of(row.get("op"))
    known = [field.name for field in dataclasses.fields(Workload)]
    values = {}
    for key in known:
        if key in required and key not in row:
            hint = "give a second shape" if key == "other" else f"rows look like {EXAMPLE}"
            raise InvalidValueError(f"{label} has no {key!r}; {hint}")
        if key in required or (row.get(key) is not None and key not in unused):
            values[key] = _value(key, row[key], label)
    for key in sorted(row.keys() - known):
        warnings.warn(f"workload {label} has an unknown key {key!r}; ignoring it", stacklevel=1)
    for key in (key for key in unused if row.get(key) is not None):
        unwanted = f"{key!r}, which {row['op']} does not take"
        warnings.warn(f"workload {label} has {unwanted}; ignoring it", stacklevel=1)
    return Workload(**values)


def _exists(op: object) -> bool:
    return isinstance(op, str) and (op in PAIRED_OPS or op in DEFINITIONS)


def _keys_of(op: object) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The keys that a row of this op needs, and those for which it has no use."""
    always = ("name", "op", "dtype", "shape")
    if not _exists(op):
        return always, ()
    if op in PAIRED_OPS:
        return (*always, "axes", "other"), _COUNTS
    return (*always, "axes"), ("other", *_COUNTS)


def _value(key: str, value: Any, label: str) -> Any:
    if key in ("shape", "axes", "other"):
        try:
            if not isinstance(value, dict):
                return None if key == "axes" and value is None else as_integers(_whole(value))
        except TypeError:
            pass
        expected = "a list of integers"
    elif key in _COUNTS:
        if type(_whole(value)) is int:
            return _whole(value)
        expected = "an integer"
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
