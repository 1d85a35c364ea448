"""The few OpenCL functions that we call without PyOpenCL, from the library that it is linked to.

PyOpenCL spends 300 µs on each new kernel object, and asks for an event with every launch, which
costs time on the device as well as on the host.
"""

import ctypes
import sys
from ctypes import POINTER, c_char_p, c_int32, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from axisfold.runtimes.opencl.failures import failure


def windows_loader(extension: Path) -> str:
    """PyOpenCL's wheels bring a renamed loader, and the system may have none. Other builds do not.

    Windows does not look up a symbol in a library's dependencies, so we must name the loader.
    """
    imports = extension.read_bytes().lower()
    bundled = (extension.parent.parent / "pyopencl.libs").glob("[Oo]pen[Cc][Ll]*.dll")
    return next((str(dll) for dll in bundled if dll.name.lower().encode() in imports), "OpenCL")


def _load() -> ctypes.CDLL:
    if sys.platform == "win32":
        return ctypes.WinDLL(windows_loader(Path(_cl.__file__)))
    # The dynamic linker's own order, so that a preloaded tool sees our calls as it does PyOpenCL's.
    process = ctypes.CDLL(None)
    return process if hasattr(process, "clCreateKernel") else ctypes.CDLL(_cl.__file__)


_library = _load()


def _declare(name: str, result: Any, *parameters: Any) -> Any:
    function = _library[name]
    function.restype, function.argtypes = result, parameters
    return function


create_kernel = _declare("clCreateKernel", c_void_p, c_void_p, c_char_p, POINTER(c_int32))
release_kernel = _declare("clReleaseKernel", c_int32, c_void_p)
set_kernel_argument = _declare("clSetKernelArg", c_int32, c_void_p, c_uint32, c_size_t, c_void_p)
enqueue_kernel = _declare(
    "clEnqueueNDRangeKernel",
    c_int32,
    *(c_void_p, c_void_p),  # queue, kernel
    *(c_uint32, c_void_p, c_void_p, c_void_p),  # dimensions, offset, global size, local size
    *(c_uint32, c_void_p, c_void_p),  # how many events to wait for, those events, the new event
)


def check(status: int, function: Any) -> None:
    if status:
        name = cl.status_code.to_string(status, "status %d")
        raise failure(status, f"{function.__name__} failed: {name}")
