"""Softmax and the norms."""

import math

import ml_dtypes
import numpy as np
import pytest

import axisfold as af
from axisfold.planning.posing import pose_task
from axisfold.planning.tasks import plan_recipe
from axisfold.tensors.dtypes import FLOAT32
from axisfold.tensors.tensor import Tensor
from support.names import PROFILES
from support.normalizing import FUNCTIONS, assert_close, check_normalized, oracle
from support.packing import LAYOUTS
from support.schedules import DEVICE_CLASSES, as_discrete, every_job_is_large
from support.sweeps import sweep

WALKS = [
    ((37, 768), -1),
    ((5, 197), 1),
    ((300, 3), 1),
    ((2, 40001), 1),
    ((2, 21, 9, 12), 1),
    ((1030, 7), 0),
    ((6, 5, 33), (2, 0)),
    ((9, 1), 1),
]
FLOATS = ("float32", "float16", "bfloat16")
STRATEGIES = (None, None, "serial", "workgroup", "split")
#: One kernel, and a chain.
WAYS = ("workgroup", "split")


@sweep(12, slow=3, long=80, name=FUNCTIONS, walk=WALKS, of=FLOATS, strategy=STRATEGIES)
def test_any_axes_and_dtypes(device, name, walk, of, strategy):
    check_normalized(device, name, *walk, of=of, strategy=strategy)


@sweep(5, slow=1, long=40, name=FUNCTIONS, walk=WALKS, of=FLOATS)
def test_the_kernels_of_large_jobs(device, name, walk, of):
    if device.api == "opencl" and not device.is_gpu:
        device = device.restricted(workgroup_size=32)  # PoCL compiles large workgroups slowly.
    with every_job_is_large():
        check_normalized(as_discrete(device), name, *walk, of=of)


@sweep(4, slow=1, long=30, name=FUNCTIONS, layout=LAYOUTS, axes=(1, 2, 3, (1, 3)), of=FLOATS[:2])
def test_packed_layouts(device, name, layout, axes, of):
    shape = (2, 7, 5, 10)
    if layout in ("image", "volume"):
        shape = (2, 7, 5, 3)[layout == "image" :]
        axes = tuple(np.atleast_1d(axes) - 4)
    result = check_normalized(device, name, shape, axes, layout, of=of)
    assert result.layout == layout
    again = af.asarray(result.numpy(), device, layout=layout)
    np.testing.assert_array_equal(result.texels(), again.texels())  # so the padding is zero


@sweep(3, slow=1, long=20, name=FUNCTIONS, profile=PROFILES, walk=WALKS[3:6])
def test_profiles(device, name, profile, walk):
    check_normalized(device.restricted(profile), name, *walk)


@sweep(3, slow=1, long=15, name=FUNCTIONS, walk=WALKS[:6])
def test_past_one_binding(device, name, walk):
    check_normalized(device.restricted(binding_bytes=4096), name, *walk, of="float16")


@sweep(2, slow=1, long=10, name=FUNCTIONS, strategy=WAYS)
def test_float64(device, name, strategy):
    if not device.limits.float64:
        pytest.skip("no float64")
    x = np.random.default_rng(0).normal(size=(3, 300)) * [[1], [1e300], [1e-3]]
    result = check_normalized(device, name, x, affine=False, strategy=strategy)
    np.testing.assert_allclose(result, oracle(name, x, -1).astype(float), rtol=1e-12, atol=1e-12)


@sweep(4, slow=1, long=10, name=FUNCTIONS, strategy=WAYS)
def test_any_normal_magnitude(device, name, strategy):
    x = np.random.default_rng(0).uniform(-1, 1, (7, 600))
    x[:5] *= np.array([[3.4e38], [1e25], [1e-25], [1e-33], [1]])
    x[4], x[5, 0], x[6] = -3e38, 795, 1000.1
    x[4, 0] = 3e38
    check_normalized(device, name, x.astype(np.float32), affine=False, strategy=strategy)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_numpy_device(name):
    check_normalized(af.device("numpy"), name, (4, 5, 6), (2, 0), of="float16")
    check_normalized(af.device("numpy"), name, np.arange(6).reshape(2, 3), affine=False)
    assert getattr(af, name)(np.empty((3, 0), "f2"), device="numpy").shape == (3, 0)


@sweep(2, slow=1, strategy=(None, "serial", *WAYS))
def test_a_whole_split_of_minus_infinity(device, strategy):
    x = np.float32([*[-np.inf] * 5000, 0, math.log(3)])
    result = af.softmax(x, device=device, strategy=strategy)
    assert not result[:5000].any()
    np.testing.assert_allclose(result[5000:], [0.25, 0.75], rtol=1e-6)


@sweep(2, slow=1, strategy=(None, "serial", *WAYS))
def test_16_bit_squares_and_outliers(device, strategy):
    x = np.tile(np.float16([30000, -30000]), 2048)
    np.testing.assert_array_equal(af.rms_norm(x, device=device, strategy=strategy), np.sign(x))
    x = np.zeros(768, np.float16)
    x[0] = 795
    assert af.layer_norm(x, device=device, strategy=strategy)[0] == np.float16(27.69)


@sweep(3, slow=1, name=FUNCTIONS[:2], strategy=WAYS)
def test_masks_and_special_rows(device, name, strategy):
    x, mask = np.random.default_rng(0).normal(size=(5, 40)).astype("f4"), np.ones((5, 40), bool)
    x[0, :2], mask[0, :2] = [np.nan, np.inf], False
    x[1], mask[2], x[3, 5], x[4, 7] = -np.inf, False, -np.inf, np.nan
    result = check_normalized(device, name, x, where=mask, strategy=strategy).numpy()
    assert (
        np.isnan(result[[1, 4]]).all()
        and (result[2] == (0 if name == "softmax" else -np.inf)).all()
    )


@sweep(2, slow=1, ord=(1, 3, 0.5, np.inf))
def test_other_norms(device, ord):
    x = np.random.default_rng(0).normal(size=(3, 50)) * [[1], [0], [1e30]]
    check_normalized(device, "normalize", x.astype(np.float32), ord=ord)


@sweep(
    4,
    slow=1,
    long=24,
    groups=(1, 3, 4, 24),
    place=[(1, "buffer"), (-1, "buffer"), (1, "executorch-channels"), (3, "tflite-texture2d")],
    limits=(None, "mali"),
)
def test_group_norm(device, groups, place, limits):
    (axis, layout), rng = place, np.random.default_rng(0)
    x, (weight, bias) = rng.normal(1, 2, (2, 24, 9, 31)), rng.normal(1, 1, (2, 24)).astype("f4")
    x = x.astype(np.float32)
    exact = oracle("layer_norm", x.reshape(2, groups, -1), 2).reshape(x.shape)
    exact = np.moveaxis(exact * weight[:, None, None] + bias[:, None, None], 1, axis)
    given = af.asarray(np.moveaxis(x, 1, axis), device.restricted(limits), layout=layout)
    result = af.group_norm(given, groups, weight, bias, channel_axis=axis)
    assert_close(result, exact, (1, 2, 3), np.float32)


def test_quantized_softmax(any_device):
    stored = np.random.default_rng(0).integers(-128, 128, (4, 30), np.int8)
    x = af.asarray(stored, any_device, quant=af.Quant(0.05, 3))
    exact = oracle("softmax", (stored - 3.0) * 0.05, 1)
    assert_close(af.softmax(x), exact, 1, np.float32)
    result = af.softmax(x, out_quant=af.Quant(1 / 256, -128))
    assert (result.quant, result.dtype) == (af.Quant(1 / 256, -128), np.int8)
    assert (abs(result.numpy() + 128.0 - exact * 256) <= 0.501).all()


def test_they_are_traced_within_other_functions(any_device):
    def loss(logits, targets, gain, eps):
        return -(af.log_softmax(af.rms_norm(logits, gain, eps=eps)) * targets).sum(1).mean()

    arrays = (*np.random.default_rng(0).random((2, 6, 20), np.float32), np.full(20, 2, "f4"))
    right = -(oracle("log_softmax", oracle("rms_norm", arrays[0], 1, eps=0.5) * 2, 1) * arrays[1])
    assert af.fuse(loss)(*arrays, 0.5, device=any_device) == pytest.approx(
        right.sum(1).mean(), 1e-5
    )


def recipe(name, shape, axis, limits, **options):
    source = Tensor.whole(shape, FLOAT32)
    return plan_recipe(pose_task([name], source, axis, limits, **options), limits)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("limits", DEVICE_CLASSES)
def test_rows_that_fit_are_read_once_and_others_twice(name, limits):
    short = recipe(name, (4096, 384), -1, DEVICE_CLASSES[limits])
    assert (len(short.passes), short.scratch_bytes) == (1, 0)
    assert limits == "cpu" or not short.passes[0].spec.walk.loops
    long = recipe(name, (2, 1 << 22), -1, DEVICE_CLASSES[limits])
    reads = [each for each in long.passes if each.job.lead.resource == 0]
    assert len(reads) == 2 and long.scratch_bytes < 1 << 20
    assert limits == "cpu" or all(math.prod(each.groups) >= 12 for each in reads)


def test_a_phone_packs_the_weight_and_the_bias():
    each = af.Spec(320, "float16")
    plan = af.plan(
        "group_norm", (2, 320, 128, 128), "f2", groups=32, weight=each, bias=each, profile="mali"
    )
    assert plan.scratch_bytes < 1 << 16 and max(len(each.windows) for each in plan.passes) <= 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: af.softmax(x, 2), "axis 2 is out of bounds"),
        (lambda x: af.softmax(x, where=x), "where must be bool"),
        (lambda x: af.softmax(x, where=np.ones(5, bool)), "does not broadcast"),
        (lambda x: af.softmax(x, out_quant=af.Quant(1.0, 0)), "needs a quantized input"),
        (lambda x: af.softmax(x, keepdims=True), "takes no option 'keepdims'"),
        (lambda x: af.layer_norm(x, x), r"needs the shape of the reduced axes, \(6,\)"),
        (lambda x: af.rms_norm(x, eps=-1), "eps must be finite and not negative"),
        (lambda x: af.group_norm(x, 4), "6 channels do not make 4 equal groups"),
        (lambda x: af.group_norm(x, 2.0), "groups must be an integer"),
        (lambda x: af.group_norm(x, 2, channel_axis=0), "not 0, which is the batch"),
        (lambda x: af.group_norm(x, 2, x[0, :2]), "a value for each channel"),
        (lambda x: af.normalize(x, ord=0), "ord must be positive"),
        (lambda x: af.stats(x, ("min", "softmax")), "softmax is no reduction"),
    ],
)
def test_bad_arguments(call, message, monkeypatch):
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")
    with pytest.raises(af.Error, match=message) as raised:
        call(np.ones((2, 6), ml_dtypes.bfloat16))
    assert "File" not in str(raised.value)
