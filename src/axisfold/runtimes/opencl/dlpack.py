"""Another library's OpenCL array, through DLPack, as a PyOpenCL array of the same buffer."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint64, c_void_p, py_object
from typing import Any

import pyopencl as cl
import pyopencl.array

from axisfold.errors import UnsupportedError
from axisfold.runtimes.opencl.failures import translating_errors
from axisfold.runtimes.opencl.foreign import ClArray
from axisfold.tensors.dtypes import as_dtype

#: By a capsule's name, the bytes that come before its tensor.
_HEADERS = {b"dltensor": 0, b"dltensor_versioned": 16 + 2 * ctypes.sizeof(c_void_p)}
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
_BOOL = 6

_name_of = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),  # in OpenCL, a cl_mem
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


@translating_errors
def as_opencl_array(x: Any) -> ClArray:
    """It has no queue. The library finishes its own work on `x` as it exports it."""
    try:
        capsule = x.__dlpack__()  # never consumed, so it frees what it holds when it goes
    except (BufferError, RuntimeError, TypeError) as error:
        raise UnsupportedError(f"this array does not lend its memory: {error}") from error
    name = _name_of(capsule)
    tensor = _DLTensor.from_address(_pointer_of(capsule, name) + _HEADERS[name])
    if not tensor.data or tensor.lanes != 1:
        raise UnsupportedError("this array has no buffer, or one of vectors")
    kind = _KINDS.get(tensor.code, "unknown")
    dtype = as_dtype("bool" if tensor.code == _BOOL else f"{kind}{tensor.bits}").numpy
    shape = tuple(tensor.shape[: tensor.ndim])
    strides = (
        [n * dtype.itemsize for n in tensor.strides[: tensor.ndim]] if tensor.strides else None
    )
    buffer = cl.Buffer.from_int_ptr(tensor.data, retain=True)
    return pyopencl.array.Array(
        buffer.context, shape, dtype, data=buffer, offset=tensor.byte_offset, strides=strides
    )
