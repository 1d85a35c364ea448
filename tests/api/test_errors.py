"""A wrong request raises the promised exception, with a message that names the cause."""

import numpy as np
import pytest
from numpy.exceptions import AxisError

import axisfold as af

X = np.ones((3, 4), np.float32)
Q = np.ones((3, 4), np.int8)
Unsupported = af.UnsupportedError

#: The call, its exception, and something that the message must mention. `d` is `X` on `device`.
MISTAKES = [
    ("af.sum(d, 2)", AxisError, "2"),
    ("af.sum(d, -3)", AxisError, "-3"),
    ("af.sum(d, (0, -2))", AxisError, "duplicate"),
    ("af.sum(d, 1.5)", AxisError, "1.5"),
    ("af.sum(d, '0')", AxisError, "integer"),
    ("af.sum(d, True)", AxisError, "integer"),
    ("af.plan('sum', (3, 4), 'f4', (1,), device=device), af.sum(d, (True,))", AxisError, "True"),
    ("af.plan('sum', (3, 4), 'f4', (1,), device=device), af.sum(d, (1.0,))", AxisError, "1.0"),
    ("af.sum(d[0, 0], 0)", AxisError, "0"),
    ("af.sum(X.astype(complex), device=device)", ValueError, "complex"),
    ("af.sum(X.astype(object), device=device)", ValueError, "object"),
    ("af.sum(['a'], device=device)", ValueError, "dtype"),
    ("af.sum([[1], [2, 3]], device=device)", ValueError, "array"),
    ("af.sum(np.ma.masked_array(X), device=device)", ValueError, "masked"),
    ("af.asarray(np.ma.masked_array(X), device=device)", ValueError, "masked"),
    ("af.sum(d, dtype='float8')", ValueError, "float8"),
    ("af.var(d, dtype='int32')", ValueError, "float"),
    ("af.sum(d, strategy='fastest')", ValueError, "workgroup"),
    ("af.max(d[:0], 0)", ValueError, "initial"),
    ("af.argmin(d[:0])", ValueError, "empty"),
    ("af.max(d, initial='low')", ValueError, "initial"),
    ("af.max(Q, initial=999, device=device)", ValueError, "initial"),
    ("af.var(d, ddof=1, correction=1)", ValueError, "correction"),
    ("af.var(d, ddof='one')", ValueError, "ddof"),
    ("af.vector_norm(d, ord=-1)", ValueError, "ord"),
    ("af.sum(d, keepdims='no')", ValueError, "keepdims"),
    ("af.sum(d, limits=1)", TypeError, "limits"),
    ("device.restricted(workgroup_size=np.array([1, 2]))", ValueError, "workgroup_size"),
    (
        "af.sum(X, device=device.restricted(workgroup_size=1), strategy='workgroup')",
        Unsupported,
        "1,",
    ),
    ("af.plan('sum', (10**8, 10**8), 'f4', profile='mali')", Unsupported, "dispatches"),
    ("af.argmax(d, last='no')", ValueError, "last"),
    ("np.reshape(d, 12, order='F')", Unsupported, "order"),
    ("af.stats(d, ())", ValueError, "at least one"),
    ("af.stats(d, ('min', 'median'))", ValueError, "median"),
    ("af.stats(d, ('min', 'max'), ddof=1)", ValueError, "ddof"),
    ("af.sum(X, 0, out=np.ones(3, 'f4'), device=device)", ValueError, "shape"),
    ("af.sum(X, 0, out=np.ones(4, 'i4'), device=device)", ValueError, "float32"),
    ("af.sum(X, 0, out=np.ones(8, 'f4')[::2], device=device)", ValueError, "contiguous"),
    ("af.sum(X, 0, out=np.frombuffer(bytes(16), 'f4'), device=device)", ValueError, "out"),
    ("af.sum(X, 0, out=X[0], device=device)", ValueError, "overlap"),
    ("af.sum(X, 0, out=[0] * 4, device=device)", ValueError, "out"),
    ("af.sum(d, 0, out=np.ma.masked_all(4, 'f4'))", ValueError, "masked"),
    ("af.sum(d.T, (), out=af.asarray(X.T, device=device))", ValueError, "C order"),
    ("af.sum(d, (), out=d)", ValueError, "overlap"),
    ("af.sum(d, 0, out=af.asarray(X[0, :3], device=device))", ValueError, "shape"),
    ("af.sum(d, 0, out=af.asarray(X, device=device)[1])", ValueError, "whole"),
    ("af.sum(d, 0, out=af.asarray(X, device=device)[0])", ValueError, "whole"),
    ("af.sum(d, 0, out=af.asarray(X[0], device='numpy'))", ValueError, "numpy"),
    ("af.sum(d, device='numpy')", ValueError, "numpy"),
    ("d.reshape(5, 2)", ValueError, "shape"),
    ("d.transpose().reshape(12)", af.Error, "copy"),
    ("d.transpose(0, 0)", ValueError, "ax"),
    ("d.transpose(0)", ValueError, "ax"),
    ("d[3]", IndexError, "3"),
    ("d[0, 0, 0]", IndexError, "ind"),
    ("d[[0, 1]]", af.Error, "slic"),
    ("d[::0]", ValueError, "zero"),
    ("d.texels()", af.Error, "layout"),
    ("af.asarray(X, device=device, layout='nhwc')", ValueError, "tflite-buffer"),
    ("af.asarray(X, device=device, layout='image')", ValueError, "rank"),
    ("af.asarray(np.ones((2, 2, 5), 'f4'), device=device, layout='image')", ValueError, "4"),
    ("af.asarray(X.astype('i8'), device=device, layout='tflite-buffer')", Unsupported, "32 bits"),
    ("af.asarray(X, device=device, layout='tflite-buffer')[0]", Unsupported, "view"),
    ("af.asarray(X, device=device, layout='tflite-buffer').transpose()", Unsupported, "view"),
    ("af.asarray(X, device=device, layout='tflite-buffer').reshape(12)", Unsupported, "view"),
    ("af.from_texels(X, (3, 4), 'tflite-buffer', device=device)", ValueError, r"\(1, 1, 3, 4\)"),
    ("af.from_texels(X, (3, 4), 'buffer', device=device)", ValueError, "layout"),
    ("af.sum(d, out_layout='tflite-buffer')", af.Error, "rank"),
    ("af.argmax(d, 0, out_layout='tflite-buffer')", af.Error, "int64"),
    ("af.Quant(0, 0)", ValueError, "scale"),
    ("af.Quant(10**400)", ValueError, "scale"),
    ("af.Quant(1, 0.5)", ValueError, "zero point"),
    ("af.asarray(Q, device=device, quant=af.Quant(1, 200))", ValueError, "zero point"),
    ("af.asarray(Q, device=device, quant=(1, 0))", ValueError, "Quant"),
    ("af.asarray(X, device=device, quant=af.Quant(1, 0))", ValueError, "int8"),
    ("af.sum(d, out_quant=af.Quant(1, 0))", ValueError, "out_quant"),
    ("af.var(af.asarray(Q, device=device, quant=af.Quant(1, 0)))", Unsupported, "quantized"),
    ("af.any(af.asarray(Q, device=device, quant=af.Quant(1, 0)))", Unsupported, "real values"),
    ("af.device('cuda')", ValueError, "vulkan"),
    ("af.device(device.api + ':99')", af.DeviceError, "99"),
    ("af.device(device.api + ':first')", ValueError, "first"),
    ("af.sum(X, device=3)", ValueError, "3"),
    ("device.restricted('pixel')", ValueError, "mali"),
    ("device.restricted(workgroup_size=0)", ValueError, "workgroup_size"),
    ("device.restricted(binding_bytes=-1)", ValueError, "binding_bytes"),
    ("device.restricted(shared_bytes='lots')", ValueError, "shared_bytes"),
    (
        "af.sum(X, device=device.restricted(subgroups=False), strategy='subgroup')",
        Unsupported,
        "subgroup",
    ),
    ("af.sum(X.astype('f8'), device=device.restricted(float64=False))", Unsupported, "float32"),
    ("af.plan('mode', (3,), 'float32', device=device)", ValueError, "mean"),
    ("af.plan('sum', (3, -1), 'float32', device=device)", ValueError, "negative"),
    ("af.plan('sum', (3,), 'float32', profile='pixel')", ValueError, "mali"),
    ("af.plan('sum', (3,), 'float32', profile='')", ValueError, "profile ''"),
    ("af.plan('sum', (3, 4), 'float32', device=device).time(d)", ValueError, "list"),
    ("af.plan('sum', (3, 4), 'float32', device=device).time(iter([d]))", ValueError, "list"),
    ("af.plan('sum', (3, 4), 'float32', device=device).time([d], calls=1.5)", ValueError, "1.5"),
    (
        "af.plan('sum', (64,), 'float32', profile='apple', strategy='subgroup').source('opencl')",
        Unsupported,
        "target opencl",
    ),
    ("af.plan('sum', (3,), 'float64', profile='gles-baseline')", Unsupported, "float64"),
    ("af.plan('sum', (3,), 'float32', device=device, ord=1)", ValueError, "ord"),
    ("af.plan('sum', (3,), 'float32', device=device).source('metal')", ValueError, "wgsl"),
]


@pytest.mark.parametrize(("call", "kind", "mention"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_mistake(device, call, kind, mention):
    names = {"af": af, "np": np, "X": X, "Q": Q, "device": device}
    with pytest.raises(af.Error, match=mention) as raised:
        eval(call, names | {"d": af.asarray(X, device=device)})
    assert isinstance(raised.value, kind)


@pytest.mark.parametrize("name", ["UnsupportedError", "DeviceError", "OutOfMemoryError"])
def test_every_error_derives_from_one(name):
    assert issubclass(getattr(af, name), af.Error)
