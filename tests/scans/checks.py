"""One scan against NumPy."""

import contextlib
import math
import random
from unittest import mock

import numpy as np

import axisfold as af
from axisfold.planning.cost.scans import ScanChoices
from support import packing
from support.names import DTYPES, PROFILES
from support.oracle import FLOAT64_GAIN, PRODUCT_ERROR, SUM_ERROR, Expected, is_float
from support.schedules import as_discrete
from support.values import make_values, poison
from support.views import STRIDED_VIEWS, embed

OPTIONS = [{"reverse": a, "exclusive": b} for a in (False, True) for b in (False, True)]
EXTENTS = (1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 33, 64, 100, 127, 256, 257, 1000, 1025, 4099, 20000)


def expect_scan(op, x, axis=None, dtype=None, reverse=False, exclusive=False) -> Expected:
    widened = x.dtype if is_float(x.dtype) else "uint64" if x.dtype.kind == "u" else "int64"
    dtype, ufunc = np.dtype(dtype or widened), np.add if op == "cumsum" else np.multiply
    rows = x.reshape(-1) if axis is None else np.moveaxis(x, axis, -1)

    def scanned(terms, ufunc=ufunc):
        terms = terms[..., ::-1] if reverse else terms
        if exclusive:
            terms = np.roll(terms, 1, -1)
            terms[..., :1] = ufunc.identity
        totals = ufunc.accumulate(terms, -1, terms.dtype)
        return np.moveaxis(totals[..., ::-1] if reverse else totals, -1, axis or 0)

    with np.errstate(all="ignore"):
        if not is_float(dtype):
            whole = is_float(x.dtype) and dtype.kind != "b"
            exact = scanned((rows.astype(float).astype(np.int64) if whole else rows).astype(dtype))
            return Expected(exact, exact, dtype)
        reals = rows.astype(np.float64).astype(np.longdouble)
        exact = scanned(reals)
        if op == "cumsum":
            error = SUM_ERROR * scanned(abs(reals))
        else:
            error = PRODUCT_ERROR * abs(exact) * scanned(np.ones_like(reals), np.add)
        error = np.where(np.isfinite(exact), error, 0) * (FLOAT64_GAIN if dtype == "float64" else 1)
        ends = (exact - error, exact + error)
        return Expected(*(each.astype(float).astype(dtype).astype(float) for each in ends), dtype)


@contextlib.contextmanager
def any_schedule(seed):
    """Each job takes a seeded one of its schedules, in the place of the quickest."""
    ranked = ScanChoices.ranked

    def shuffled(choices, strategy):
        found = list(ranked(choices, strategy))
        return iter(random.Random(seed).sample(found, len(found)))

    with mock.patch.object(ScanChoices, "ranked", shuffled):
        yield


def check_scan(
    device,
    op="cumsum",
    shape=(),
    axis=None,
    *,
    of="float32",
    kind="ordinary",
    view=None,
    layout="buffer",
    limits=None,
    schedule=None,
    strategy=None,
    out_layout=None,
    **options,
):
    """`schedule` seeds a choice among those of a discrete GPU."""
    shape = tuple(shape)
    x = make_values(kind, [op.removeprefix("cum")], shape, axis, of)
    device = device.restricted(**limits or {})
    device = device if schedule is None else as_discrete(device)
    if layout != "buffer":
        d = af.from_texels(packing.pack(x, layout, poison(of)), shape, layout, device=device)
    elif view:
        embedding = embed(x, view, poison(of), seed=sum(shape))
        d = embedding.select(af.asarray(embedding.base, device))
    else:
        d = af.asarray(x, device)
    with contextlib.nullcontext() if schedule is None else any_schedule(schedule):
        result = getattr(af, op)(d, axis, strategy=strategy, out_layout=out_layout, **options)
    assert out_layout in (None, result.layout)
    expect_scan(op, x, axis, **options).assert_matches(result.numpy())


def draw_scan(seed, device, most_elements=40_000) -> dict:
    """The arguments of one `check_scan`."""
    rng = random.Random(seed)
    is_packed = rng.random() < 0.2
    extents = EXTENTS[:12] if is_packed else EXTENTS
    while math.prod(shape := rng.choices(extents, k=rng.randint(1, 4))) > most_elements:
        pass
    dtypes = [each for each in DTYPES if each != "float64" or device.limits.float64]
    case = {
        "op": rng.choice(["cumsum", "cumsum", "cumprod"]),
        "shape": shape,
        "axis": rng.choice([None, *range(len(shape)), -1]),
        "of": rng.choice(["float32"] * 4 + dtypes),
        "kind": rng.choice(["ordinary", "ordinary", "special"]),
        "reverse": rng.random() < 0.4,
        "exclusive": rng.random() < 0.4,
    }
    if case["op"] == "cumsum" and case["kind"] == "ordinary" and rng.random() < 0.3:
        case["dtype"] = rng.choice(["float32", "int32", "uint8", "bool"])
    if is_packed:
        result = shape if case["axis"] is not None else [math.prod(shape)]
        layouts = ("buffer", *packing.LAYOUTS)
        case["layout"] = rng.choice([x for x in layouts if packing.holds(x, shape, case["of"])])
        dtype = case.get("dtype", case["of"] if is_float(case["of"]) else "int64")
        if max(result) <= 256 and math.prod(result) <= 1024:
            case["out_layout"] = rng.choice([x for x in layouts if packing.holds(x, result, dtype)])
    elif rng.random() < 0.5:
        case["view"] = rng.choice(STRIDED_VIEWS)
    limits = [
        {"binding_bytes": rng.choice([4096, 20_000])},
        {"groups_per_dimension": rng.choice([3, 5])},
        {"subgroups": False, "shared_bytes": rng.choice([0, 512, 16384])},
        *[{"profile": rng.choice(PROFILES)}] * (case["of"] != "float64" and not is_packed),
    ]
    if rng.random() < 0.5:
        case["limits"] = rng.choice(limits)
    if rng.random() < 0.6:
        case["schedule"] = rng.randrange(1000)
    return case
