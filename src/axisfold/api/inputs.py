"""Whatever users pass as host data, as a NumPy array."""

import sys
from typing import Any

import numpy as np

from axisfold.engine.memory.host import Values
from axisfold.errors import DTypeError, InvalidValueError

DEVICE_LIBRARIES = ("wgpu", "moderngl", "pyopencl")


def is_dask_array(x: Any) -> bool:
    """Whoever holds one has imported Dask, so we need not."""
    return isinstance(x, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_opencl_array(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("pyopencl.array"), "Array", ()))


def host_values(x: Any) -> Values:
    if type(x) is np.ndarray:
        return x
    if type(x).__module__.partition(".")[0] in DEVICE_LIBRARIES:
        raise InvalidValueError(
            f"this {type(x).__name__} is on a device already; adopt it with axisfold.wrap"
        )
    if isinstance(x, np.ndarray) and isinstance(x, np.ma.MaskedArray):
        raise DTypeError(
            "a masked array is not supported, since its mask would be lost; "
            "use x.filled(np.nan) with a nan function, or x.compressed()"
        )
    try:
        if hasattr(x, "__dlpack__") and not hasattr(x, "__array__"):
            return np.from_dlpack(x)
        return np.asarray(x)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise InvalidValueError(
            f"this {type(x).__name__} is not an array in host memory: {error}"
        ) from error
