"""Seeded cases for `check`, with extents on the seams between threads, teams and workgroups."""

import math
import random

from order.checks import KINDS, METHODS
from support import packing
from support.names import DTYPES, PROFILES
from support.views import STRIDED_VIEWS

SEAMS = (1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 32, 33, 64, 65, 127, 129, 257, 511, 1025, 4096, 4099)
MOST_SERIAL_ELEMENTS = 1500
LIMITS = (
    *({"profile": name} for name in PROFILES),
    {"binding_bytes": 4096},
    {"binding_bytes": 16384},
    {"groups_per_dimension": 7},
    {"workgroup_size": 7},
    {"shared_bytes": 512},
)


def draw_case(seed, float64=True, most_elements=30_000):
    rng = random.Random(seed)
    case = {"kind": rng.choice(KINDS), "limits": rng.choice(LIMITS) if rng.random() < 0.4 else None}
    has_float64 = float64 and "profile" not in (case["limits"] or ())
    case["of"] = rng.choice(
        [*(x for x in DTYPES if has_float64 or x != "float64"), *["float32"] * 4]
    )
    is_packed = rng.random() < 0.2 and not case["of"].endswith("64")
    rank = 3 if is_packed else rng.randint(1, 3)
    shape = [most_elements + 1]
    while math.prod(shape) > most_elements:
        shape = [rng.choice(SEAMS[:17] if is_packed else SEAMS) for _ in range(rank)]
    case["shape"] = tuple(shape)
    layouts = [name for name in packing.LAYOUTS if name != "image"]
    if is_packed:
        case["layout"] = rng.choice(layouts)
    elif rng.random() < 0.4:
        case["view"] = rng.choice(STRIDED_VIEWS)
    serial = "serial" if math.prod(shape) < MOST_SERIAL_ELEMENTS else None
    case["strategy"] = rng.choice([None, None, None, "split", "workgroup", serial])
    if rng.random() < 0.45:
        axis = rng.randrange(rank)
        most = min(shape[axis], 60 if "binding_bytes" in (case["limits"] or ()) else 5000)
        k = min(rng.choice([1, 2, 8, 50, 129, 300, most]), most)
        return case | {"axis": axis, "k": k, "largest": rng.random() < 0.7}
    if rng.random() < 0.35:
        case["where"] = tuple(rng.choice([n, n, 1]) for n in shape)
        case["where_layout"] = rng.choice(layouts) if is_packed and rng.random() < 0.5 else "buffer"
    return case | {
        "axis": tuple(axis for axis in range(rank) if rng.random() < 0.6),
        "q": rng.choice(
            [0.5, rng.random(), (0, 1), (0.9, 0.1, 0.25), tuple(n / 10 for n in range(11))]
        ),
        "method": rng.choice(METHODS),
        "nan": rng.random() < 0.4,
        "keepdims": rng.random() < 0.5,
    }
