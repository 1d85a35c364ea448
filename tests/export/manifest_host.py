"""A host that knows only docs/export.md, and nothing of axisfold. Each API adds its own calls."""

import json
import operator
from abc import ABC, abstractmethod
from pathlib import Path

import ml_dtypes  # noqa: F401 (for the name "bfloat16")
import numpy as np

OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": lambda a, b: np.floor(a / b),
    "%": lambda a, b: a - b * np.floor(a / b),
    "pow": operator.pow,
    "min": np.minimum,
    "max": np.maximum,
    "<=": operator.le,
    "==": operator.eq,
    "bit_length": lambda a: int(a).bit_length(),
    "float32": lambda a: np.float32(a).view("u4"),
    "float64_low": lambda a: int(a.view("u8")) % (1 << 32),
    "float64_high": lambda a: int(a.view("u8")) >> 32,
}
#: The keys that hold an expression, and those that hold a list of them.
SINGLE, LISTED = ("bytes", "offset"), ("size", "shape", "groups", "arguments")
#: Fills all that a host need not clear. As a float it is NaN.
POISON = b"\xff"


def evaluate(expression, scope: dict) -> np.float64:
    if isinstance(expression, list):
        name, *operands = expression
        with np.errstate(all="ignore"):
            return np.float64(OPERATORS[name](*(evaluate(each, scope) for each in operands)))
    return np.float64(scope[expression] if isinstance(expression, str) else expression)


def _whole(expression, scope: dict) -> int:
    value = evaluate(expression, scope)
    assert value.is_integer() and abs(value) < 1 << 53, expression
    return int(value)


def _in_numbers(entry, scope: dict, key=None):
    if key in SINGLE:
        return _whole(entry, scope)
    if key in LISTED:
        return [_whole(each, scope) for each in entry]
    if isinstance(entry, dict):
        return {name: _in_numbers(each, scope, name) for name, each in entry.items()}
    return [_in_numbers(each, scope) for each in entry] if isinstance(entry, list) else entry


def at_extents(manifest: dict, extents: dict | None) -> dict:
    """A manifest with dimensions, as one for these extents alone."""
    if "dimensions" not in manifest:
        return manifest
    scope = dict(extents)
    assert all(each["min"] <= scope[each["name"]] <= each["max"] for each in manifest["dimensions"])
    for each in manifest["conditions"]:
        assert evaluate(each["holds"], scope), each["otherwise"]
    variant = next(x for x in manifest["variants"] if all(evaluate(y, scope) for y in x["when"]))
    resources = _in_numbers(manifest["resources"], scope)
    for number, term in enumerate(variant["terms"]):
        scope[f"${number}"] = evaluate(term, scope)
    return manifest | {
        "resources": resources + _in_numbers(variant["resources"], scope),
        "dispatches": _in_numbers(variant["dispatches"], scope),
    }


def vectors_of(manifest: dict) -> list[dict]:
    return manifest["tests"] if "dimensions" in manifest else [manifest["test"]]


class ManifestHost(ABC):
    target: str

    def __init__(self):
        self._programs = {}

    @abstractmethod
    def compile(self, text: str, shader: dict): ...

    @abstractmethod
    def create(self, resource: dict, data: bytes): ...

    @abstractmethod
    def dispatch(self, program, shader: dict, dispatch: dict, memory: list, arguments: bytes): ...

    @abstractmethod
    def read(self, resource: dict, memory) -> bytes: ...

    def check(self, folder: Path) -> str:
        manifest, count = _read(folder), 0
        for test in vectors_of(manifest):
            resources = at_extents(manifest, test.get("extents"))["resources"]
            names = [test["input"]] if manifest["version"] == 1 else test["inputs"]
            inputs = {
                name: np.resize(np.fromfile(folder / name, "u1"), each["tensor"]["bytes"]).tobytes()
                for name, each in zip(names, resources, strict=False)
            }
            results = self.run(folder, inputs, test.get("extents"))
            for n, (name, data) in enumerate(zip(test["results"], results, strict=True)):
                count += _check(folder / name, data, resources[len(names) + n]["tensor"]["dtype"])
        return f"ok: {count} values are right"

    def run(self, folder: Path, inputs: dict[str, bytes], extents=None) -> list[bytes]:
        manifest = at_extents(_read(folder), extents)
        resources, given, memory = manifest["resources"], iter(inputs.values()), []
        for each in resources:
            data = next(given) if each["role"] == "input" else _words(each.get("words", []))
            memory.append(self.create(each, data.ljust(each["bytes"], POISON)))
        for dispatch in manifest["dispatches"]:
            shader = manifest["shaders"][dispatch["shader"]]
            text = (folder / shader["source"]).read_text()
            if text not in self._programs:
                self._programs[text] = self.compile(text, shader)
            bound = [memory[each["resource"]] for each in dispatch["bindings"]]
            arguments = _words(dispatch["arguments"])
            self.dispatch(self._programs[text], shader, dispatch, bound, arguments)
        results = [
            self.read(each, own)[: each["tensor"]["bytes"]]
            for each, own in zip(resources, memory, strict=True)
            if each["role"] == "result"
        ]
        for each in memory:
            each.release()
        return results


def component_of(texture: dict) -> np.dtype:
    """Of a format such as rgba16sint."""
    bits = texture["format"].removeprefix("rgba").rstrip("floatsinu")
    kind = texture["format"].removeprefix(f"rgba{bits}")
    return np.dtype(f"{kind.removeprefix('s')}{bits}")


def _read(folder: Path) -> dict:
    return json.loads((folder / "manifest.json").read_text())


def _words(numbers: list[int]) -> bytes:
    return np.array([each % (1 << 32) for each in numbers], "<u4").tobytes()


def _check(path: Path, data: bytes, dtype: str) -> int:
    bound = "<f8" if "float" in dtype else "<i8" if dtype.startswith("int") else "<u8"
    records = np.fromfile(path, [("offset", "<u8"), ("low", bound), ("high", bound)])
    stored = np.frombuffer(data, "u1" if dtype == "bool" else dtype)
    values = stored[records["offset"] // stored.itemsize].astype(bound)
    is_right = (records["low"] <= values) & (values <= records["high"])
    is_right |= np.isnan(records["low"]) & np.isnan(values)
    assert is_right.all(), f"{path.name}: {values[~is_right][0]} for {records[~is_right][0]}"
    return len(records)
