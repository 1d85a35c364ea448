"""`check`: run one reduction through the public API and hold it against the oracle."""

import json

import numpy as np
import pytest

import axisfold as af
from support import packing
from support.names import FURTHER_OPERANDS
from support.operands import Operand, further_operand
from support.oracle import expect, expect_each, is_float
from support.schedules import large_job
from support.values import make_values, poison, poisoned


def check(device, op, data, axis=None, **settings):
    """Reduce `data`, an array or the shape of a seeded one, and return the checked result.

    `op` is a function's name, or a tuple of names for `stats`. The settings are:

    - `of`, `values`, `seed`: the dtype, kind (see `make_values`) and seed of a seeded array
    - `limits`: arguments for `device.restricted`
    - `schedule`: plan as for a large job on a discrete GPU, and take this kind of schedule
    - `resident`: put the input on the device first
    - `view`: one of `HOST_VIEWS`; or `layout`: pack it, with poison in the padding
    - `quant`, `out_quant`: each (scale, zero point)
    - `where`, `weights`, `other`: further operands (see `further_operand`). What `where` leaves
      out of a seeded array is poison
    - whatever else the function takes

    A request that has no answer, or that the device cannot serve, must raise the right error.
    """
    try:
        rest = dict(settings)
        with large_job(device, rest.pop("schedule", None), settings.get("seed", 0)) as planned_for:
            return _check(planned_for, op, data, axis, **rest)
    except (Exception, pytest.fail.Exception) as error:
        if isinstance(data, tuple):
            case = json.dumps({"op": op, "data": data, "axis": axis, **settings}, default=repr)
            error.add_note(f"PYTHONPATH=src:tests python -m support.replay {device.name} '{case}'")
        raise


def _check(
    device,
    op,
    data,
    axis,
    *,
    of="float32",
    values="ordinary",
    seed=0,
    limits=None,
    resident=False,
    view=None,
    layout="buffer",
    quant=None,
    strategy=None,
    out_layout=None,
    **options,
):
    ops = (op,) if isinstance(op, str) else op
    if limits:
        device = device.restricted(**limits)
    has_one_thread = device.limits.workgroup_size == 1 and strategy in ("workgroup", "subgroup")
    if has_one_thread or (strategy == "subgroup" and not device.limits.subgroups):
        strategy = None
    further = {
        name: further_operand(name, options.pop(name), seed)
        for name in FURTHER_OPERANDS
        if name in options
    }
    x = make_values(values, ops, data, axis, of, quant, seed) if isinstance(data, tuple) else data
    if isinstance(data, tuple) and "where" in further and view != "broadcast":
        x = poisoned(x, further["where"].values, ops[0], seed)
    source = Operand(
        x, poison(x.dtype, ops[0]), seed, resident or bool(out_layout), view, layout, quant
    )
    inputs = [source, *further.values()]
    resident = any(each.resident for each in inputs)

    def reduce():
        arguments = options | {"device": device, "strategy": strategy, "out_layout": out_layout}
        arguments |= {name: each.on(device) for name, each in further.items()}
        if "out_quant" in options:
            arguments["out_quant"] = af.Quant(*options["out_quant"])
        if op == "vecdot":
            return (af.vecdot(source.on(device), arguments.pop("other"), axis, **arguments),)
        if isinstance(op, str):
            return (getattr(af, op)(source.on(device), axis, **arguments),)
        return af.stats(source.on(device), op, axis=axis, **arguments)

    refusals = []
    dtypes = [options.get("dtype"), *(each.values.dtype.name for each in inputs)]
    if "float64" in dtypes and not device.limits.float64:
        refusals.append(af.UnsupportedError)
    known = options | {name: each.values for name, each in further.items()} | {"quant": quant}
    try:
        if isinstance(op, str):
            answers = [expect(op, source.values, axis, **known)]
        else:
            answers = expect_each(ops, source.values, axis, **known)
    except ValueError:
        refusals.append(ValueError)
    else:
        if out_layout and not all(_holds(out_layout, answer) for answer in answers):
            refusals += [af.UnsupportedError, ValueError]
    if refusals:
        with pytest.raises(af.Error) as raised:
            reduce()
        assert isinstance(raised.value, tuple(refusals))
        return None

    results = []
    for result, answer in zip(reduce(), answers, strict=True):
        assert isinstance(result, af.Array if resident else np.ndarray | np.generic)
        if resident:
            wanted_layout = out_layout or (layout if _holds(layout, answer) else "buffer")
            result = _download(result, wanted_layout, options.get("out_quant", quant))
        answer.assert_matches(result)
        results.append(result)
    return results[0] if isinstance(op, str) else tuple(results)


def _holds(layout, answer):
    return packing.holds(layout, answer.low.shape, answer.dtype)


def _download(result, layout, quant):
    values = result.numpy()
    is_quantized = quant and not is_float(values.dtype) and values.dtype != np.int64
    assert result.quant == (af.Quant(*quant) if is_quantized else None)
    assert (result.layout, result.shape, result.dtype) == (layout, values.shape, values.dtype)
    if layout != "buffer" and values.size:
        assert_same_bits(result.texels(), packing.pack(values, layout))
    return values


def assert_same_bits(actual, wanted) -> None:
    actual, wanted = np.asarray(actual), np.asarray(wanted)
    bits = f"u{wanted.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), wanted.view(bits), strict=True)
