"""Tensor reductions over any axes on any GPU, through Vulkan, WebGPU, OpenCL and OpenGL."""

from axisfold.api.array import Array
from axisfold.api.creation import asarray, from_texels
from axisfold.api.functions import (
    all,
    any,
    argmax,
    argmin,
    average,
    count_nonzero,
    logsumexp,
    max,
    mean,
    min,
    nanargmax,
    nanargmin,
    nanmax,
    nanmean,
    nanmin,
    nanstd,
    nansum,
    nanvar,
    prod,
    stats,
    std,
    sum,
    sum_of_squares,
    var,
    vecdot,
    vector_norm,
)
from axisfold.api.plan import Plan, plan
from axisfold.api.spec import Spec
from axisfold.api.tuning import tune
from axisfold.api.wrapping import wrap
from axisfold.engine.devices.device import Device
from axisfold.engine.devices.discovery import device, devices
from axisfold.errors import (
    AxisError,
    DeviceError,
    Error,
    InvalidValueError,
    OutOfMemoryError,
    UnsupportedError,
)
from axisfold.tensors.quant import Quant

__all__ = [
    "Array",
    "AxisError",
    "Device",
    "DeviceError",
    "Error",
    "InvalidValueError",
    "OutOfMemoryError",
    "Plan",
    "Quant",
    "Spec",
    "UnsupportedError",
    "all",
    "any",
    "argmax",
    "argmin",
    "asarray",
    "average",
    "count_nonzero",
    "device",
    "devices",
    "from_texels",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanstd",
    "nansum",
    "nanvar",
    "plan",
    "prod",
    "stats",
    "std",
    "sum",
    "sum_of_squares",
    "tune",
    "var",
    "vecdot",
    "vector_norm",
    "wrap",
]
