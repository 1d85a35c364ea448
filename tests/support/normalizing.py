"""Softmax and the norms in extended precision, and the accuracy that the manual promises."""

import contextlib
from unittest import mock

import ml_dtypes
import numpy as np

import axisfold as af
from axisfold.planning.schedule import staging
from support.schedules import as_discrete, every_job_is_large

FUNCTIONS = ("softmax", "log_softmax", "layer_norm", "rms_norm", "normalize")
EPS = {"layer_norm": 1e-5, "rms_norm": 1e-6, "normalize": 1e-12, "group_norm": 1e-5}
#: Of the largest magnitude in a row's result.
ACCURACY = 1e-5


def oracle(name, x, axes, where=True, eps=None, ord=2):
    """Without weights. Extended precision has the range for the square of any float64."""
    x, eps = x.astype(float).astype(np.longdouble), EPS.get(name) if eps is None else eps
    along = {"axis": axes, "keepdims": True}
    with np.errstate(all="ignore"):
        if name.endswith("softmax"):
            lowered = x - x.max(**along, where=where, initial=-np.inf)
            logarithms = lowered - np.log(np.exp(lowered).sum(**along, where=where))
            logarithms = np.where(where, logarithms, -np.inf)
            return logarithms if name == "log_softmax" else np.exp(logarithms)
        if name == "normalize":
            return x / np.maximum(np.linalg.vector_norm(x, ord=ord, **along), eps)
        x = x - x.mean(**along) * (name != "rms_norm")
        return x / np.sqrt(np.mean(x * x, **along) + eps)


def assert_close(result, exact, axes, dtype):
    result = np.asarray(result)
    assert (result.shape, result.dtype) == (exact.shape, dtype)
    with np.errstate(all="ignore"):
        sizes = np.where(np.isfinite(exact), abs(exact), 0)
        allowed = ACCURACY * sizes.max(axes, keepdims=True, initial=0) + 2.0**-126
        low, high = (
            (exact + sign * allowed).astype(float).astype(dtype).astype(float) for sign in (-1, 1)
        )
        found = result.astype(float)
        is_right = (low <= found) & (found <= high) | np.isnan(found) & np.isnan(exact)
    wrong = np.argwhere(~is_right)
    assert not len(wrong), (
        f"{len(wrong)} are wrong: {found[*wrong[0]]} at {wrong[0]} is not {exact[*wrong[0]]}"
    )


def check_normalized(device, name, x, axes=-1, layout="buffer", affine=True, **options):
    """`x` may be a shape, with its dtype in `of`."""
    rng = np.random.default_rng(0)
    if isinstance(x, tuple | list):
        of = options.pop("of", "float32")
        x = rng.normal(0.5, 2, x).astype(ml_dtypes.bfloat16 if of == "bfloat16" else of)
    axes = tuple(np.atleast_1d(axes) % x.ndim)
    settings = {key: options[key] for key in options.keys() & {"where", "eps", "ord"}}
    exact = oracle(name, x, axes, **settings)
    names = {"layer_norm": ("weight", "bias"), "rms_norm": ("weight",)}.get(name, ()) * affine
    for option in names:
        options[option] = rng.normal(1, 0.3, [x.shape[axis] for axis in axes]).astype(x.dtype)
        spread = np.expand_dims(options[option], tuple(range(len(axes), x.ndim))).astype(float)
        spread = np.moveaxis(spread, range(len(axes)), axes)
        exact = exact * spread if option == "weight" else exact + spread
    result = getattr(af, name)(af.asarray(x, device, layout=layout), axis=axes, **options)
    assert_close(result, exact, axes, np.float32 if x.dtype.kind in "biu" else x.dtype)
    return result


@contextlib.contextmanager
def staging_everything(device):
    """A device that stores through shared memory wherever it can."""
    if device.api == "opencl" and not device.is_gpu:
        device = device.restricted(workgroup_size=32)  # PoCL compiles large workgroups slowly.
    with every_job_is_large(), mock.patch.multiple(staging, STAGED_SCATTER=0, MAP_STAGED_SCATTER=0):
        yield as_discrete(device)


def check_staged(device, name, x, of):
    with staging_everything(device) as own:
        check_normalized(own, name, x, of=of)
        assert af.plan(name, x, of, device=own).passes[0].spec.walk.outputs[0].staged
