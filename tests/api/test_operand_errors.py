"""A wrong mask or second operand raises the promised exception, and the message names the cause."""

import numpy as np
import pytest
from numpy.exceptions import AxisError

import axisfold as af

X, M = np.ones((3, 4), np.float32), np.ones((3, 4), bool)
Unsupported = af.UnsupportedError

#: The call, its exception, and all that the message must mention. `d` and `m` are `X` and `M` on a
#: device, `q` is quantized, and `plan` takes a mask. No driver has a part in these.
MISTAKES = [
    ("af.sum(d, where=M[:, :3])", ValueError, "(3, 3)", "(3, 4)"),
    ("af.sum(d[0], where=m)", ValueError, "(4,)", "(3, 4)"),
    ("af.sum(d[:1], where=m)", ValueError, "(1, 4)", "(3, 4)"),
    ("af.average(d, 1, X[:, 0])", ValueError, "(3,)", "(3, 4)"),
    ("af.average(d[0], 0, X)", ValueError, "(4,)", "(3, 4)"),
    ("af.vecdot(d, X[:2])", ValueError, "(2, 4)", "(3, 4)"),
    ("af.vecdot(d, X[:, :1])", ValueError, "(3, 1)", "(3, 4)"),
    ("af.vecdot(d, d, 2)", AxisError, "2"),
    ("af.sum(d, where=X)", TypeError, "float32", "bool"),
    ("af.sum(d, where=af.asarray(M.view('u1'), 'numpy'))", TypeError, "uint8", "bool"),
    ("af.sum(d, where=[1, 0, 1, 0])", TypeError, "int64", "bool"),
    ("af.average(d, weights=X.astype(complex))", ValueError, "complex"),
    ("af.average(d, weights=np.ma.masked_array(X))", ValueError, "masked"),
    ("af.sum(np.ma.masked_array(X), device='numpy')", ValueError, "masked", "where="),
    ("af.max(d, where=m)", ValueError, "initial", "where"),
    ("af.stats(d, ('sum', 'nanmin'), where=m, initial={'sum': 1})", ValueError, "initial"),
    ("af.argmax(d, where=m)", af.Error, "argmax", "where"),
    ("af.stats(d, ('sum', 'argmin'), where=m)", af.Error, "argmin", "where"),
    ("af.sum(d, weights=d)", TypeError, "weights"),
    ("af.mean(d, initial=1)", TypeError, "initial"),
    ("af.sum(d, initial='one')", ValueError, "initial"),
    ("af.sum(m, dtype='int8', initial=999)", ValueError, "initial"),
    ("af.stats(d, ('sum', 'max'), initial={'min': 1})", ValueError, "min"),
    ("af.stats(d, ('sum', 'mean'), initial={'mean': 1})", ValueError, "mean", "initial"),
    ("af.stats(d, ('vecdot', 'max'))", af.Error, "vecdot", "other"),
    ("af.ptp(m)", af.Error, "ptp", "bool"),
    ("af.ptp(q)", Unsupported, "quantized"),
    ("af.ptp(d[:0], 0)", ValueError, "ptp"),
    ("af.ptp(d, dtype='float16')", TypeError, "dtype"),
    ("af.average(q, weights=d)", Unsupported, "quantized"),
    ("af.average(d, weights=q)", Unsupported, "quantized"),
    ("af.vecdot(d, q)", Unsupported, "quantized"),
    ("af.average(d, weights=d, dtype='int32')", ValueError, "float"),
    ("af.vecdot(d, d, dtype='int32')", ValueError, "float"),
    ("af.any(d, (), where=m, out=m)", ValueError, "overlap"),
    ("af.vecdot(X.copy(), X, 0, out=X[0], device='numpy')", ValueError, "overlap"),
    ("np.average(d, weights=d, returned=True)", af.Error, "returned"),
    ("af.sum(d, where=af.Spec((3, 4), 'bool'))", af.Error, "Spec"),
    ("af.Spec((3, -4), 'bool')", ValueError, "negative"),
    ("af.Spec((3, 4), 'float8')", ValueError, "float8"),
    ("af.plan('sum', (3, 4), 'f4', where=af.Spec(3, 'bool'), profile='mali')", ValueError, "(3,)"),
    ("af.plan('sum', (3,), 'f4', where=af.Spec(3, 'int8'), profile='mali')", TypeError, "int8"),
    ("af.plan('vecdot', (3, 4), 'f4', profile='mali')", af.Error, "other"),
    ("plan(d)", ValueError, "where"),
    ("plan(d, where=m[0])", ValueError, "(4,)", "(3, 4)"),
    ("plan(d, where=m, weights=d)", af.Error, "weights"),
    ("plan.time([d])", ValueError, "where"),
    ("plan.time([d], where=[])", ValueError, "where"),
]


@pytest.mark.parametrize("mistake", MISTAKES, ids=[row[0] for row in MISTAKES])
def test_mistake(mistake):
    call, kind, *mentions = mistake
    names = {"af": af, "np": np, "X": X, "M": M}
    names |= {"d": af.asarray(X, "numpy"), "m": af.asarray(M, "numpy")}
    names["q"] = af.asarray(X.astype(np.int8), "numpy", quant=af.Quant(1, 0))
    names["plan"] = af.plan("sum", X.shape, "f4", where=af.Spec(M.shape, "bool"), device="numpy")
    with pytest.raises(af.Error) as raised:
        eval(call, names)
    assert isinstance(raised.value, kind)
    assert all(each in str(raised.value) for each in mentions), raised.value


def test_arrays_on_two_devices_are_both_named(device):
    here, there = af.asarray(X, device), af.asarray(M, "numpy")
    for call in (
        lambda: af.sum(here, where=there),
        lambda: af.vecdot(there, here),
        lambda: af.average(X, weights=here, where=there),
        lambda: af.sum(X, where=there, device=device),
    ):
        with pytest.raises(af.InvalidValueError) as raised:
            call()
        assert device.name in str(raised.value) and "numpy" in str(raised.value)


def test_float64_weights_are_refused_rather_than_narrowed(device):
    with pytest.raises(af.UnsupportedError, match="float64"):
        af.average(X, 1, [1.0, 2.0, 3.0, 4.0], device=device.restricted(float64=False))
