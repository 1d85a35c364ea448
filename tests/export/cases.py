"""Bundles that between them use every part of the manifest, and a check of their results."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import axisfold as af
from support import packing
from support.command import succeeds
from support.operands import further_operand
from support.oracle import expect
from support.values import make_values, poison, poisoned

#: One check of a test vector, for a result of floats.
RECORD = np.dtype([("offset", "<u8"), ("low", "<f8"), ("high", "<f8")])


@dataclass(frozen=True)
class Case:
    ops: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    strategy: str
    dtype: str = "float32"
    layout: str = "buffer"
    keepdims: bool = False
    quant: tuple[float, int] | None = None
    flags: tuple[str, ...] = ()

    def export(self, target: str, folder: Path) -> dict:
        succeeds(
            *("export", self.ops, "--shape", self.shape, "--axis", self.axes),
            *("--dtype", self.dtype, "--layout", self.layout, "--strategy", self.strategy),
            *(["--keepdims"] if self.keepdims else []),
            *(["--quant", self.quant] if self.quant else []),
            *("--target", target, "-o", folder, *self.flags),
        )
        return read_manifest(folder)


CASES = {
    "serial": Case("mean", (3, 50, 7), (1,), "serial"),
    "workgroup": Case("argmax", (5, 1001), (1,), "workgroup", "float16"),
    "split": Case("min,max,mean,var", (3, 40_000), (1,), "split"),
    "arithmetic": Case("sum", (1, 16384), (1,), "subgroup"),
    "shuffles": Case("argmin", (6, 777), (1,), "subgroup", "int16", flags=("--profile", "apple")),
    "bytes": Case("mean", (9, 31, 5), (1,), "workgroup", "int8", quant=(0.05, -3)),
    "texture-2d": Case("max", (33, 17, 3), (0,), "workgroup", "uint8", "image", keepdims=True),
    "texture-3d": Case("mean", (2, 6, 9, 5), (2,), "split", "float16", "executorch-channels"),
    "texture-array": Case("min", (2, 5, 3, 9), (1,), "serial", "int32", "tflite-texture-array"),
    "volume": Case("max", (5, 6, 7, 2), (0,), "serial", "uint16", "volume"),
    "interleaved": Case("argmax", (3, 4, 5, 3, 4, 5, 3, 2), (0, 2, 4, 6), "workgroup", "bfloat16"),
    "mask": Case("mean,ptp", (3, 50, 4), (1,), "workgroup", flags=("--where", "3x50x1")),
    "three-inputs": Case(
        *("average", (6, 9, 3), (0, 1), "workgroup", "uint8", "image"),
        flags=(
            *("--where", "9x1", "--weights", "6x9x1"),
            *("--weights-dtype", "float16", "--weights-layout", "executorch-channels"),
        ),
    ),
    "query": Case("vecdot", (50, 97), (1,), "serial", "int8", flags=("--other", "97")),
}
LONG_CASES = {
    "voxels": Case("mean", (5, 6, 7), (1,), "split", "float16", "volume", keepdims=True),
    **{
        layout: Case("sum", (6, 7, 3), (1,), "workgroup", "bfloat16", layout, keepdims=True)
        for layout in packing.LAYOUTS
    },
    "ptp": Case("ptp,nanprod", (4, 33), (1,), "workgroup"),
    "wide": Case("sum", (100, 33), (0,), "split", "int64"),
    "truth": Case("any,all", (7, 9), (1,), "serial", "bool"),
    "nothing-read": Case("mean", (3, 0), (1,), "serial"),
    "nothing-written": Case("sum", (0, 3), (1,), "serial"),
    "mali": Case("logsumexp", (4, 3000), (1,), "workgroup", flags=("--profile", "mali")),
}


def read_manifest(folder: Path) -> dict:
    return json.loads((folder / "manifest.json").read_text())


def inputs_of(manifest: dict) -> dict[str, dict]:
    """Each input's tensor, by name. The first release named none."""
    inputs = (each for each in manifest["resources"] if each["role"] == "input")
    return {each.get("name", "x"): each["tensor"] for each in inputs}


def check_on_new_input(manifest: dict, run) -> None:
    """Hold `run`, from each input's bytes to each result's, against the oracle."""
    reduction, tensors = manifest["reduction"], inputs_of(manifest)
    ops, axes = [each["name"] for each in reduction["operations"]], tuple(reduction["axes"])
    tensor = tensors["x"]
    quant = tensor["quant"] and tuple(tensor["quant"].values())
    x = make_values("ordinary", ops, tuple(tensor["shape"]), axes, tensor["dtype"], quant)
    further = {
        name: further_operand(name, {"data": tuple(each["shape"]), "of": each["dtype"]}, 0).values
        for name, each in list(tensors.items())[1:]
    }
    x = poisoned(x, further.get("where", True), ops[0])
    stored = {
        name: _stored(values, tensors[name]["layout"], ops[0])
        for name, values in {"x": x, **further}.items()
    }
    results = [each for each in manifest["resources"] if each["role"] == "result"]
    for op, data, result in zip(ops, run(stored), results, strict=True):
        answer = expect(op, x, axes, quant=quant, keepdims=reduction["keepdims"], **further)
        answer.assert_matches(_values(data, result["tensor"]))


def _stored(values: np.ndarray, layout: str, op: str) -> bytes:
    if layout != "buffer":
        values = packing.pack(values, layout, poison(values.dtype, op))
    return values.tobytes()


def _values(data: bytes, tensor: dict) -> np.ndarray:
    values, shape, layout = np.frombuffer(data, tensor["dtype"]), tensor["shape"], tensor["layout"]
    if layout == "buffer":
        return values.reshape(shape)
    texels = values.reshape(packing.pack(np.zeros(shape), layout).shape)
    return af.from_texels(texels, shape, layout, device="numpy").numpy()
