"""Whatever users pass as host data, as a NumPy array."""

from typing import Any

import numpy as np

from axisfold.api.disk_arrays import DiskArray, as_disk_array
from axisfold.api.other_libraries import as_numpy, is_in_opencl, is_instance
from axisfold.api.spec import Spec
from axisfold.errors import DTypeError, InvalidValueError
from axisfold.operations.definition import DEFINITIONS, INPUT_NAMES, WHERE, X
from axisfold.tensors.values import Values

DEVICE_LIBRARIES = ("wgpu", "moderngl", "pyopencl")
_FURTHER = INPUT_NAMES[1:]


def is_dask_array(x: Any) -> bool:
    return is_instance(x, "dask.array", "Array")


def is_opencl_array(x: Any) -> bool:
    return is_instance(x, "pyopencl.array", "Array")


def stays_where_it_is(x: Any) -> bool:
    """Whether it is another library's array that a call takes as it is, and not as host data."""
    return is_dask_array(x) or is_opencl_array(x) or is_in_opencl(x)


def further_inputs(options: dict[str, Any]) -> dict[str, Any]:
    """Takes them out of `options`, in their order. NumPy's `where=True` is no mask."""
    if options.keys().isdisjoint(_FURTHER):
        return {}
    given = {name: options.pop(name, None) for name in _FURTHER}
    if given[WHERE] is True:
        del given[WHERE]
    return {name: value for name, value in given.items() if value is not None}


def host_input(x: Any, function: str, name: str = X) -> Values | DiskArray:
    """As `host_values`, but an array that is larger than a block stays on its disk."""
    if type(x) is not np.ndarray and (on_disk := as_disk_array(x)):
        return on_disk if on_disk.is_large else np.asarray(on_disk)
    return host_values(x, function, name)


def host_values(x: Any, function: str = "mean", name: str = X) -> Values:
    """The names are those of the call and of its argument, for the way out of a refusal."""
    if type(x) is np.ndarray:
        return x
    if isinstance(x, Spec):
        raise InvalidValueError(
            f"{name} is a Spec, which has no data; only axisfold.plan takes one"
        )
    if type(x).__module__.partition(".")[0] in DEVICE_LIBRARIES:
        raise InvalidValueError(
            f"this {type(x).__name__} is on a device already; adopt it with axisfold.wrap"
        )
    if isinstance(x, np.ndarray) and isinstance(x, np.ma.MaskedArray):
        way_out = f"{name}.filled(0)" if name != X else _masked_call(function)
        raise DTypeError(
            f"a masked array is not supported, since its mask would be lost; use {way_out}"
        )
    try:
        return as_numpy(x)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise InvalidValueError(
            f"this {type(x).__name__} is not an array in host memory: {error}"
        ) from error


def _masked_call(function: str) -> str:
    definition = DEFINITIONS.get(function)
    if definition is None:
        return "x.filled(...), or x.data with a mask of its own"
    if WHERE not in definition.options:
        return f"x.filled(np.nan) with a nan function, since {function} takes no where="
    rest = ", y" * bool(definition.required_input) + ", initial=..." * definition.compares_initial
    return f"axisfold.{function}(x.data{rest}, where=~np.ma.getmaskarray(x))"
