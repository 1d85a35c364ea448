"""Write the npm package's kernels: a bundle with run-time extents for each op, dtype and form.

Each bundle becomes an ES module, since every bundler follows `import()`. src/ops/jobs.ts asks for
them by name.
"""

import gc
import hashlib
import itertools
import json
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import axisfold as af

PROFILE = "webgpu-baseline"
BINDING_BYTES = 1 << 27
#: Top-k has faster kernels up to here.
SMALL_K = 128
LARGEST_K = 16_384
DTYPES = ("float32", "float16")
#: Each form's dimensions, its reduced axes, and the dimensions that are never 1.
FORMS = {
    "rows": ("mn", (1,), ""),
    "columns": ("mnc", (1,), "nc"),
    "runs": ("mrbnc", (1, 3), "rbn"),
}
#: Each combination of an op's flags is a kernel of its own.
FLAGS = {
    **dict.fromkeys(("sum", "mean", "min", "max", "argmin", "argmax", "variance"), ()),
    **dict.fromkeys(("logsumexp", "softmax"), ()),
    "layerNorm": ("plain",),
    "topK": ("smallest", "few"),
    "cumsum": ("reverse", "exclusive"),
}
ONE_RUN = ("topK", "cumsum")
#: These only make the commonest calls faster, and each kernel takes about a second to generate.
FOR_ROWS_ONLY = {"plain", "few"}


class Kernel(NamedTuple):
    op: str
    dtype: str
    form: str
    flags: tuple[str, ...]

    @property
    def name(self) -> str:
        return "-".join((self.dtype, self.form, *self.flags))

    @property
    def file(self) -> str:
        return f"{self.op}-{self.name}.js"


@af.fuse
def argmin(x: Any, axes: tuple[int, ...]) -> Any:
    return af.argmin(x, axes).astype(np.int32)


@af.fuse
def argmax(x: Any, axes: tuple[int, ...]) -> Any:
    return af.argmax(x, axes).astype(np.int32)


@af.fuse
def variance(x: Any, axes: tuple[int, ...], correction: float) -> Any:
    return x.var(axes) * correction


@af.fuse
def layer_norm(x: Any, axes: tuple[int, ...], eps: float, weight: Any, bias: Any) -> Any:
    return af.layer_norm(x, weight, bias, axis=axes, eps=eps)


def every_kernel() -> Iterator[Kernel]:
    for op, flags in FLAGS.items():
        forms = [form for form in FORMS if form != "runs" or op not in ONE_RUN]
        subsets = [itertools.combinations(flags, count) for count in range(len(flags) + 1)]
        for dtype, form, chosen in itertools.product(DTYPES, forms, itertools.chain(*subsets)):
            if form == "rows" or FOR_ROWS_ONLY.isdisjoint(chosen):
                yield Kernel(op, dtype, form, chosen)


def plan_of(kernel: Kernel) -> Any:
    op, dtype, form, flags = kernel
    names, axes, over_one = FORMS[form]
    most = BINDING_BYTES // np.dtype(dtype).itemsize
    shape = tuple(af.Dim(name, min=1 + (name in over_one), max=most) for name in names)
    x = af.Spec(shape, dtype)
    match op:
        case "argmin" | "argmax":
            return (argmin if op == "argmin" else argmax).plan(x, axes, profile=PROFILE)
        case "variance":
            return variance.plan(x, axes, 1.0, profile=PROFILE)
        case "layerNorm":
            operand = None if flags else af.Spec(tuple(shape[axis] for axis in axes), dtype)
            return layer_norm.plan(x, axes, 1e-5, operand, operand, profile=PROFILE)
        case "topK":
            least = SMALL_K + 1 if form == "rows" and "few" not in flags else 1
            k = af.Dim("k", min=least, max=SMALL_K if "few" in flags else LARGEST_K)
            largest = "smallest" not in flags
            return af.plan("top_k", shape, dtype, 1, k=k, largest=largest, profile=PROFILE)
        case "cumsum":
            return af.plan(op, shape, dtype, 1, profile=PROFILE, **dict.fromkeys(flags, True))
    return af.plan(op, shape, dtype, axes, profile=PROFILE)


def module_of(kernel: Kernel) -> str:
    with tempfile.TemporaryDirectory() as folder:
        manifest = json.loads(plan_of(kernel).export(folder, "wgsl", tests=False).read_text())
        texts = [Path(folder, each["source"]).read_text() for each in manifest["shaders"]]
    lines: dict[str, int] = {}
    shaders = [
        [lines.setdefault(line, len(lines)) for line in map(str.strip, text.splitlines())]
        for text in texts
    ]
    packed = {"manifest": manifest, "lines": list(lines), "shaders": shaders}
    return f"export default {json.dumps(packed, separators=(',', ':'))};\n"


def index_of(kernels: list[Kernel]) -> str:
    return "".join(
        f"export const {op} = {{\n"
        + "".join(f'  "{each.name}": () => import("./{each.file}"),\n' for each in family)
        + "};\n"
        for op, family in itertools.groupby(kernels, lambda each: each.op)
    )


def sources_digest() -> str:
    sources = [Path(__file__), *sorted(Path(af.__file__).parent.rglob("*.py"))]
    return hashlib.sha256(b"\0".join(each.read_bytes() for each in sources)).hexdigest()


def main(folder: Path) -> None:
    kernels, index = list(every_kernel()), folder / "index.js"
    text = f"// Generated from sources of digest {sources_digest()}.\n{index_of(kernels)}"
    is_whole = all((folder / each.file).exists() for each in kernels)
    if is_whole and index.exists() and index.read_text() == text:
        return
    print(f"Generating {len(kernels)} kernels", file=sys.stderr)
    for stale in folder.glob("*.js"):
        stale.unlink()
    # Planning makes many small objects, and collecting them less often saves a tenth of the time.
    with ProcessPoolExecutor(initializer=gc.set_threshold, initargs=(100_000,)) as pool:
        for kernel, module in zip(kernels, pool.map(module_of, kernels), strict=True):
            (folder / kernel.file).write_text(module)
    index.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
