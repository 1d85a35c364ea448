"""A broad sample of generated shaders: every reducer, dtype, layout and way of joining threads."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from axisfold.dialects.generate import generate
from axisfold.planning.device.profiles import profile_limits
from axisfold.planning.posing import pose_problem
from axisfold.planning.tasks import plan_recipe
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.layouts import as_layout
from axisfold.tensors.quant import Quant
from axisfold.tensors.tensor import Tensor
from support.names import (
    DTYPES,
    EXTREME_OPS,
    MASKED_OPS,
    OPS,
    PAIRED_OPS,
    QUANTIZED_DTYPES,
    QUANTIZED_OPS,
    TEXEL_DTYPES,
)
from support.packing import LAYOUTS

_PLAIN = profile_limits("webgpu-baseline")
_SHUFFLES = replace(_PLAIN, subgroup_shuffle=True)
_ARITHMETIC = replace(_SHUFFLES, subgroup_arithmetic=True)
JOINS = (
    ("serial", _PLAIN),
    ("workgroup", _PLAIN),
    ("subgroup", _SHUFFLES),
    ("subgroup", _ARITHMETIC),
    ("split", _ARITHMETIC),
)
#: Long rows, odd columns, and interleaved axes. Odd extents share words between outputs.
WALKS = (((3, 4096), 1), ((515, 37), 0), ((7, 33, 5, 19), (1, 3)))
PACKED_AXES = ((1,), (0, 2), (0, 1, 2))
OPTIONS = (
    ("vector_norm", {"ord": 1}),
    ("vector_norm", {"ord": 3}),
    ("vector_norm", {"ord": float("inf")}),
    ("argmax", {"last": True}),
    ("max", {"initial": 1}),
    ("nanprod", {"initial": 2}),
    ("sum", {"dtype": "float16"}),
    (("min", "max", "mean", "var", "argmax"), {}),
)


def sample(target: str, stride: int) -> dict[str, str]:
    """Each text, with a call that makes it. Of the plain buffers, every `stride`-th is taken."""
    shaders = {}
    joins = itertools.cycle(JOINS)
    for op, source, axis, options in _calls(target, stride):
        for strategy, limits in itertools.islice(joins, len(JOINS) if stride == 1 else 1):
            limits = replace(limits, float64=True)
            names = (op,) if isinstance(op, str) else op
            problem = pose_problem(names, source, axis, limits, **options)
            for each in plan_recipe(problem, limits, strategy).passes:
                label = f"{op} of {source} over {axis}, {options}, {strategy}"
                shaders[generate(each.spec, target).shader.text] = label
    return shaders | _merging_in_one_pass(target)


def _merging_in_one_pass(target: str) -> dict[str, str]:
    """These go into no bundle, but `Plan.source` shows them."""
    shaders = {}
    for op, shape, limits in itertools.product(
        ("max", "var"), ((1 << 22, 1), (1 << 17, 32)), (_PLAIN, _ARITHMETIC)
    ):
        limits = replace(limits, device_class="discrete")
        problem = pose_problem([op], Tensor.whole(shape, as_dtype("float32")), 0, limits)
        for each in plan_recipe(problem, limits).passes:
            shaders[generate(each.spec, target).shader.text] = f"{op} of {shape}, in one pass"
    return shaders


def _calls(target: str, stride: int) -> Iterator[tuple]:
    dtypes = [name for name in DTYPES if name != "float64" or target == "vulkan"]
    walks = itertools.cycle(WALKS)

    def on_buffer(op, dtype, options, quant=None):
        shape, axis = next(walks)
        return op, Tensor.whole(shape, as_dtype(dtype), quant=quant), axis, options

    for row, op in enumerate(OPS):
        for dtype in dtypes[row % stride :: stride]:
            if (op, dtype) != ("ptp", "bool"):
                yield on_buffer(op, dtype, {})
    for op, options in OPTIONS:
        yield on_buffer(op, "float32", options)
    for op, dtype in zip(QUANTIZED_OPS, itertools.cycle(QUANTIZED_DTYPES)):
        yield on_buffer(op, dtype, {}, Quant(0.5, 3))
    yield from _with_further_inputs(dtypes, stride)
    components, axes = itertools.cycle(TEXEL_DTYPES), itertools.cycle(PACKED_AXES)
    for layout, op in itertools.product(LAYOUTS, ("max", "mean")):
        source = Tensor.whole((29, 65, 3), as_dtype(next(components)), as_layout(layout))
        yield op, source, next(axes), {"keepdims": True}


def _with_further_inputs(dtypes: list[str], stride: int) -> Iterator[tuple]:
    """Whole ones, broadcast ones and textures."""
    numbers = itertools.cycle(name for name in dtypes if name != "bool")
    forms = itertools.cycle(
        [
            ((3, 4096), 1, (3, 4096), "buffer"),
            ((515, 37), 0, (515, 1), "buffer"),
            ((29, 65, 3), (0, 1), (29, 65, 1), "image"),
            ((7, 33, 5, 19), (1, 3), (33, 1, 19), "buffer"),
        ]
    )
    seconds = itertools.cycle(TEXEL_DTYPES)
    calls = [(op, "where") for op in MASKED_OPS[:: min(stride, 2)]]
    for op, name in calls + [*PAIRED_OPS.items()] * (3 if stride > 1 else 20):
        shape, axis, own_shape, layout = next(forms)
        dtype = as_dtype("bool" if name == "where" else next(seconds))
        options = {name: Tensor.whole(own_shape, dtype, as_layout(layout))}
        options |= {"initial": 1} if op in EXTREME_OPS else {}
        yield op, Tensor.whole(shape, as_dtype(next(numbers))), axis, options
