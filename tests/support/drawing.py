"""Random cases for `check`, each decided by its seed alone."""

import math
import random

from support import packing
from support.names import (
    ARG_OPS,
    DTYPES,
    EXTREME_OPS,
    OPS,
    PAIRED_OPS,
    PROFILES,
    QUANTIZED_DTYPES,
    QUANTIZED_OPS,
    SPREAD_OPS,
    STRATEGIES,
    TOTAL_OPS,
    TRUTH_OPS,
)
from support.oracle import is_float, reduced_axes
from support.views import HOST_VIEWS, STRIDED_VIEWS

#: Around the widths of texels, vectors, subgroups and workgroups.
SHORT_EXTENTS = (1, 1, 2, 3, 3, 4, 4, 5, 7, 8, 9)
LONG_EXTENTS = (12, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 1000, 4099)
#: The shortest side that a texture is sure to have, so every drawn tensor and result fits.
TEXTURE_SIDE = 256

LIMITS = {
    "workgroup_size": (1, 8, 32, 48, 64),
    "groups_per_dimension": (64, 100),
    "binding_bytes": (4096, 16384),
    "shared_bytes": (1024, 4096),
    "subgroups": (False,),
    "int64": (False,),
}


def draw_case(seed: str, most_elements: int = 30_000) -> dict:
    rng = random.Random(seed)
    op, dtype = _draw_op(rng), rng.choice(("float32", "float32", "float16", *DTYPES))
    case = {"op": op, "of": dtype, "seed": rng.randrange(1000)}
    if op in QUANTIZED_OPS and rng.random() < 0.25:
        case |= _draw_quantization(rng, op)
    else:
        case |= _draw_options(rng, op, dtype)
    case |= _draw_memory(rng, case, most_elements)
    case["axis"] = _draw_axis(rng, len(case["data"]))
    case["values"] = rng.choice(("ordinary", "ordinary", "ties", "special", "special"))
    case["keepdims"] = rng.random() < 0.4
    case["strategy"] = rng.choice((None, *STRATEGIES))
    case |= _draw_further_operands(rng, case)
    dtypes = [case["of"], *(case[name]["of"] for name in PAIRED_OPS.values() if name in case)]
    case["limits"] = _draw_limits(rng, dtypes)
    return case


def _draw_op(rng):
    chance = rng.random()
    if chance < 0.1:
        return tuple(rng.sample(OPS, rng.randint(2, 4)))
    return rng.choice(list(PAIRED_OPS) if chance < 0.28 else OPS)


def _draw_options(rng, op, dtype):
    options = {}
    if op in ARG_OPS:
        options["last"] = rng.random() < 0.5
    if op in SPREAD_OPS:
        options[rng.choice(("ddof", "correction"))] = rng.choice((0, 1, 1, 2.5))
    if op == "vector_norm":
        options["ord"] = rng.choice((1, 2, 3, 0.5, 1.5, math.inf, -math.inf))
    if op in EXTREME_OPS and rng.random() < 0.3:
        options["initial"] = 1
    if op in TOTAL_OPS and rng.random() < 0.3:
        options["initial"] = rng.choice((3, 0.3, -1.5) if is_float(dtype) else (3, 101))
    takes_dtype = isinstance(op, str) and op not in (*ARG_OPS, *TRUTH_OPS, *EXTREME_OPS, "ptp")
    if takes_dtype and rng.random() < 0.2:
        if is_float(dtype):
            options["dtype"] = "float32"
        elif op in ("sum", "prod"):
            options["dtype"] = rng.choice(("int8", "uint16", "int32", "uint64"))
    return options


def _draw_quantization(rng, op):
    dtype = rng.choice(QUANTIZED_DTYPES)
    middle = 128 if dtype == "uint8" else 0
    # A product stays in range only if 1 is on the grid.
    scale = 1 / 32 if op == "prod" else rng.choice((1 / 32, 0.046875, 1.0, 2.5))
    case = {"of": dtype, "quant": (scale, middle + rng.randint(-20, 20))}
    if op in ARG_OPS:
        return case
    if op in TOTAL_OPS and rng.random() < 0.3:
        case["initial"] = middle + 25
    out_quant = (rng.choice((0.01, 0.1, 0.5, 7.3)), middle + rng.randint(-20, 20))
    return case | rng.choice(({}, {"out_quant": out_quant}, {"dtype": "float32"}))


def _draw_memory(rng, case, most_elements):
    """The shape, and how the input and the result lie in memory."""
    if rng.random() < 0.35 and not case["of"].endswith("64"):
        layout = rng.choice(packing.LAYOUTS)
        rank = rng.choice(packing.RANKS[layout])
        while True:
            shape = _draw_shape(rng, rank, most_elements)
            if packing.holds(layout, shape, case["of"]) and _fits_every_texture(shape):
                break
        out_layout = rng.choice(("buffer", *packing.LAYOUTS)) if rng.random() < 0.3 else None
        return {"data": shape, "layout": layout, "out_layout": out_layout}
    shape = _draw_shape(rng, rng.choice((0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8)), most_elements)
    # The mean of nothing is NaN, which no quantized value stands for.
    if shape and rng.random() < 0.04 and "quant" not in case:
        empty_axis = rng.randrange(len(shape))
        shape = (*shape[:empty_axis], 0, *shape[empty_axis + 1 :])
    return {"data": shape} | _draw_view(rng, shape, resident=rng.random() < 0.5 or "quant" in case)


def _draw_further_operands(rng, case):
    """The operands after x, and the options that they force."""
    op, shape = case["op"], case["data"]
    ops = {op} if isinstance(op, str) else set(op)
    drawn = {}
    if op == "average":
        drawn["weights"] = _draw_operand(rng, _draw_weights_shape(rng, shape, case["axis"]))
        drawn["weights"]["values"] = rng.choice(("ordinary", "ordinary", "ties"))
    if op == "vecdot":
        other, drawn["axis"] = _draw_other_shape(rng, case)
        drawn["other"] = _draw_operand(rng, other, case["of"] if rng.random() < 0.3 else None)
    if ops.isdisjoint(ARG_OPS) and rng.random() < 0.4:
        drawn["where"] = _draw_operand(rng, _without_leading_ones(rng, _shrunk(rng, shape)), "bool")
        drawn["where"]["values"] = rng.choice(("ordinary", "slices", "slices", "rare"))
        if not ops.isdisjoint(EXTREME_OPS):
            drawn["initial"] = 1
        # The mean of nothing is NaN, which no quantized value stands for.
        if op == "mean" and "quant" in case:
            case.pop("out_quant", None)
            drawn["dtype"] = "float32"
    return drawn


def _draw_operand(rng, shape, dtype=None):
    dtype = dtype or rng.choice(("float32", "float32", "float16", *DTYPES))
    operand = {"data": shape, "of": dtype}
    layouts = [layout for layout in packing.LAYOUTS if packing.holds(layout, shape, dtype)]
    if layouts and 0 not in shape and _fits_every_texture(shape) and rng.random() < 0.35:
        return operand | {"layout": rng.choice(layouts)}
    return operand | _draw_view(rng, shape, resident=rng.random() < 0.5)


def _draw_view(rng, shape, resident):
    can_view = len(shape) <= 5 and rng.random() < 0.6
    view = rng.choice(STRIDED_VIEWS if resident else HOST_VIEWS) if can_view else None
    return {"resident": resident, "view": view}


def _draw_weights_shape(rng, shape, axis):
    if axis is not None and rng.random() < 0.35:
        return tuple(shape[each] for each in ([axis] if isinstance(axis, int) else axis))
    return _without_leading_ones(rng, _shrunk(rng, shape))


def _draw_other_shape(rng, case):
    """A shape for `vecdot`'s second operand, and the axes as they must then be named."""
    shape, axis = case["data"], case["axis"]
    reduced = reduced_axes(axis, len(shape))
    other = list(_shrunk(rng, shape, whole=reduced if len(reduced) == 1 else ()))
    if "layout" not in case and math.prod(shape) < 3000:
        spare = [each for each, extent in enumerate(shape) if extent == 1 and each not in reduced]
        for each in spare[:1]:
            other[each] = rng.choice((1, 5))  # so that x is broadcast too
    if axis is None or rng.random() < 0.5:
        return tuple(other), axis
    from_the_end = tuple(each - len(shape) for each in reduced)
    return _without_leading_ones(rng, tuple(other), min(reduced, default=0)), from_the_end


def _shrunk(rng, shape, whole=()):
    """A shape of the same rank that broadcasts to this one."""
    share = rng.choice((0, 0.5, 0.5))
    return tuple(
        1 if axis not in whole and rng.random() < share else extent
        for axis, extent in enumerate(shape)
    )


def _without_leading_ones(rng, shape, most=math.inf):
    dropped = 0
    while dropped < min(most, len(shape)) and shape[dropped] == 1 and rng.random() < 0.7:
        dropped += 1
    return shape[dropped:]


def _draw_shape(rng, rank, most_elements):
    while True:
        pools = (LONG_EXTENTS if rng.random() < 1.4 / rank else SHORT_EXTENTS for _ in range(rank))
        shape = tuple(rng.choice(pool) for pool in pools)
        if math.prod(shape) <= most_elements:
            return shape


def _fits_every_texture(shape):
    # A side is the product of at most two extents, or of three in a 2D texture, which is larger.
    ordered = sorted(shape, reverse=True)
    return math.prod(ordered[:2]) <= TEXTURE_SIDE and math.prod(ordered[:3]) <= 8 * TEXTURE_SIDE


def _draw_axis(rng, rank):
    if rank == 0 or rng.random() < 0.15:
        return rng.choice((None, None, None, ()))
    axes = [axis - rng.choice((0, rank)) for axis in rng.sample(range(rank), rng.randint(1, rank))]
    return axes[0] if rng.random() < 0.3 else tuple(axes)


def _draw_limits(rng, dtypes):
    chance = rng.random()
    if chance < 0.15 and "float64" not in dtypes:
        return {"profile": rng.choice(PROFILES)}
    if chance < 0.55:
        return {name: rng.choice(LIMITS[name]) for name in rng.sample(list(LIMITS), 2)}
    return None
