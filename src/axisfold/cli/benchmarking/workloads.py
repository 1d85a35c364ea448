"""The work to time, and the JSON file that lists them."""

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

from axisfold.api.spec import Spec
from axisfold.cli.benchmarking.ops import OPS, Call, grid_of_regions
from axisfold.engine.verify.random_inputs import random_inputs
from axisfold.errors import InvalidValueError
from axisfold.operations.definition import DEFINITIONS, X
from axisfold.operations.task import Task
from axisfold.tensors.axes import Shape, as_integers
from axisfold.tensors.layouts import BUFFER
from axisfold.tensors.values import Values

EXAMPLE = '[{"name": "pool", "op": "mean", "dtype": "float32", "shape": [8, 64], "axes": [1]}]'
PLAIN_FILE = "workloads.json"
EVERY_FILE = (PLAIN_FILE, "workloads-fused.json")
_COUNTS = ("other", "groups", "k", "bins")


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
    def family(self) -> str | None:
        """ "plain", "fused" or "ordered"; or none, if there is no such op."""
        return (
            OPS[self.op].family if self.op in OPS else "plain" if self.op in DEFINITIONS else None
        )

    @property
    def call(self) -> Call:
        if not self.family:
            # Not the planner's message, whose list of names would repeat for each such row.
            raise InvalidValueError(f"unknown reduction {self.op!r}; see axisfold reduce --help")
        source = Spec(self.shape, self.dtype, self.layout)
        counts = {key: getattr(self, key) for key in _COUNTS}
        options: dict[str, Any] = {"out_layout": self.out_layout}
        if self.keepdims or self.family == "plain":
            options["keepdims"] = self.keepdims
        plain = Call(self.op, {X: source}, self.axes, options)
        return OPS[self.op].call(plain, **counts) if self.op in OPS else plain

    @property
    def problem(self) -> Task:
        """The same work between plain buffers: enough to check a result and count bytes."""
        return dataclasses.replace(self, layout=BUFFER, out_layout=None).call.pose()

    def values(self) -> list[Values]:
        """Seeded, so that every process makes the same."""
        values = random_inputs(self.problem)
        if self.op == "sum_by":
            values[0] = grid_of_regions(self.shape, self.groups or 1)
        return values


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


def _keys_of(op: object) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The keys that a row of this op needs, and those for which it has no use."""
    always = ("name", "op", "dtype", "shape")
    if not (isinstance(op, str) and (op in OPS or op in DEFINITIONS)):
        return always, ()
    own = OPS[op].keys if op in OPS else ("axes",)
    return (*always, *own), tuple(key for key in _COUNTS if key not in own)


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
