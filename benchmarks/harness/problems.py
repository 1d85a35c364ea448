"""The problems that look for cliffs: seeded random ones, and neighbours across thresholds."""

import dataclasses
import itertools
import math
import random
from typing import Any

from axisfold.cli.benchmarking.workloads import Workload
from axisfold.planning.space.tiling import SECTOR_BYTES
from axisfold.tensors.dtypes import DTYPES
from axisfold.tensors.storage import TEXEL_COMPONENTS, ceil_div
from axisfold.tracing.named import NORMALIZING

OPS = ("sum", "mean", "min", "max", "argmax", "var")
NARROW_DTYPES = tuple(name for name, dtype in DTYPES.items() if dtype.bits <= 32 and name != "bool")
FLOAT_DTYPES = ("float32", "float32", "float16", "bfloat16")
ORDERED_OPS = ("cumsum", "top_k", "median", "histogram", "cumsum", "top_k", "median", "sum_by")
EXACT_OPS = ("top_k", "median", "histogram")
#: Of k, the bins and the groups.
MOST_KEPT = 1000
#: As float32, these fill half the registers of one of an H100's units.
ON_CHIP_ELEMENTS = 1 << 15
#: A reduction of every axis merges into one long row, the easiest case, so these make it rare.
RANKS = (1, *[2, 3, 4, 5] * 4)
ALL_AXES_SHARE = 0.05
TINY_EXTENTS = range(1, 9)
#: Problems range from the least size to this many times it.
SIZE_SPREAD = 3
#: A relative's extents are within this factor of its workload's.
RELATIVE_SPREAD = 1.7
#: Tiny extents stay as they are, so a workload may have no relative at all.
RELATIVE_TRIES = 1000

#: ONNX Runtime switches kernels at the middle of each of these.
REDUCED_EXTENTS = ((31, 32, 33), (127, 128, 129))
OUTPUT_COUNTS = (19_999, 20_000, 20_001)


def random_problems(count: int, least_bytes: int, seed: int) -> list[Workload]:
    generator = random.Random(seed)
    problems: list[Workload] = []
    while len(problems) < count:
        op, dtype = generator.choice(OPS), generator.choice(NARROW_DTYPES)
        nbytes = least_bytes * SIZE_SPREAD ** generator.random()
        shape = _random_shape(generator, math.ceil(nbytes / DTYPES[dtype].itemsize))
        rank = len(shape)
        takes_all = rank == 1 or generator.random() < ALL_AXES_SHARE
        reduced = rank if takes_all else generator.randrange(1, rank)
        axes = tuple(sorted(generator.sample(range(rank), reduced)))
        if any(shape[axis] > 1 for axis in axes):
            problems.append(Workload(f"random-{len(problems)}", op, dtype, shape, axes))
    return problems


def random_normalizations(count: int, least_bytes: int, seed: int) -> list[Workload]:
    """Softmax and the norms, over the last axis as often as over any other."""
    generator = random.Random(f"normalizing {seed}")
    problems: list[Workload] = []
    while len(problems) < count:
        op, dtype = generator.choice(NORMALIZING), generator.choice(FLOAT_DTYPES)
        nbytes = least_bytes * SIZE_SPREAD ** generator.random()
        shape = _random_shape(generator, math.ceil(nbytes / DTYPES[dtype].itemsize))
        axis = generator.choice((len(shape) - 1, generator.randrange(len(shape))))
        problem = Workload(f"normalizing-{len(problems)}", op, dtype, shape, (axis,))
        if op == "group_norm" and len(shape) > 2:
            groups = generator.choice([n for n in range(1, 65) if shape[1] % n == 0])
            problems.append(dataclasses.replace(problem, axes=None, groups=groups))
        elif op != "group_norm" and shape[axis] > 1:
            problems.append(problem)
    return problems


def random_orderings(count: int, least_bytes: int, seed: int) -> list[Workload]:
    """Scans, counts and selections along any one axis, so short rows and columns among them."""
    generator = random.Random(f"ordering {seed}")
    problems: list[Workload] = []
    while len(problems) < count:
        op = ORDERED_OPS[len(problems) % len(ORDERED_OPS)]
        dtype = generator.choice(FLOAT_DTYPES + ("uint8", "int16") * (op in EXACT_OPS))
        nbytes = least_bytes * SIZE_SPREAD ** generator.random()
        shape = _random_shape(generator, math.ceil(nbytes / DTYPES[dtype].itemsize))
        axis, number = generator.randrange(len(shape)), round(MOST_KEPT ** generator.random())
        own: dict[str, Any] = {"axes": (axis,)}
        if op == "top_k":
            own["k"] = min(number, max(shape[axis] // 4, 1))
        elif op == "histogram":
            own = {"bins": number} | (own if shape[axis] >= 4 * number else {})
        elif op == "sum_by":
            own = {"groups": number}
        if shape[axis] > 1:
            problems.append(Workload(f"ordering-{len(problems)}", op, dtype, shape, **own))
    return problems


def floor_bytes(workload: Workload) -> int:
    """Those read and written once, and a second read of a row that cannot stay on the chip."""
    problem = workload.problem
    if workload.op not in NORMALIZING:
        return problem.moved_bytes
    shape, itemsize = workload.shape, problem.source.dtype.itemsize
    if workload.groups:
        held = math.prod(shape[1:]) // workload.groups
    else:  # Memory moves in sectors, so a column brings its neighbours along.
        neighbours = min(math.prod(shape[max(workload.axes) + 1 :]), SECTOR_BYTES // itemsize)
        held = math.prod(shape[axis] for axis in workload.axes) * neighbours
    return problem.moved_bytes + problem.source.nbytes * (held > ON_CHIP_ELEMENTS)


def random_texture_problem(seed: int) -> Workload:
    """A feature map of up to 64 MB, over its channels or its pixels."""
    generator = random.Random(seed)
    layout, channel_axis = generator.choice((("tflite-texture2d", 3), ("executorch-channels", 1)))
    shape = [generator.choice((1, 6, 20)), *[generator.randrange(5, 60)] * 2]
    shape.insert(channel_axis, generator.randrange(3, 230))
    pixels = tuple(axis for axis in (1, 2, 3) if axis != channel_axis)
    op, dtype = generator.choice(OPS[:4]), generator.choice(("float32", "float16"))
    axes = generator.choice((pixels, pixels, (channel_axis,), (0, *pixels)))
    return Workload("random-texture", op, dtype, tuple(shape), axes, keepdims=True, layout=layout)


def random_relative(workload: Workload, seed: int) -> Workload | None:
    """The same kind of problem at other extents, as aligned as the workload's, if it has one."""
    generator = random.Random(f"{workload.name} {seed}")

    def moved(extent: int) -> int:
        unit = math.gcd(extent, 4 if extent < 100 else 32)
        others = round(extent * RELATIVE_SPREAD ** generator.uniform(-1, 1) / unit)
        return extent if extent <= TEXEL_COMPONENTS else max(others, 1) * unit

    for _ in range(RELATIVE_TRIES):
        shape = tuple(map(moved, workload.shape))
        size = math.prod(shape) / math.prod(workload.shape)
        if shape != workload.shape and 1 / 3 < size < 1.1:
            return dataclasses.replace(workload, name=f"random-{workload.name}-{seed}", shape=shape)
    return None


def neighbourhoods(least_bytes: int) -> dict[str, list[Workload]]:
    """Groups of float32 means that differ by an element or two, and so should cost the same."""
    groups = {}
    for extents, is_innermost in itertools.product(REDUCED_EXTENTS, (True, False)):
        many = (ceil_div(least_bytes, 4 * extents[0] * 1024) * 1024,)
        for counts in (OUTPUT_COUNTS, many):
            place = "innermost" if is_innermost else "outer"
            outputs = " to ".join(dict.fromkeys(f"{count:,}" for count in (counts[0], counts[-1])))
            groups[f"{place} axis of {extents[0]} to {extents[-1]}, {outputs} outputs"] = [
                Workload(
                    f"{place}-{extent}-{count}",
                    "mean",
                    "float32",
                    (1, count, extent) if is_innermost else (1, extent, count),
                    (2,) if is_innermost else (1,),
                )
                for extent, count in itertools.product(extents, counts)
            ]
    return groups


def _random_shape(generator: random.Random, elements: int) -> tuple[int, ...]:
    """Draw all extents but one, and let that one make up the size."""
    extents: list[int] = []
    for _ in range(generator.choice(RANKS) - 1):
        room = math.sqrt(elements / math.prod(extents))
        size = max(round(room ** generator.uniform(0.3, 1)), 2)
        tiny, power_of_two = generator.choice(TINY_EXTENTS), 1 << size.bit_length() - 1
        extents.append(generator.choice((tiny, _next_prime(size), power_of_two, size)))
    rest = ceil_div(elements, math.prod(extents))
    extents.append(generator.choice((rest, _next_prime(rest))))
    generator.shuffle(extents)
    return tuple(extents)


def _next_prime(least: int) -> int:
    candidates = itertools.count(max(least, 2))
    return next(n for n in candidates if all(n % d for d in range(2, math.isqrt(n) + 1)))
