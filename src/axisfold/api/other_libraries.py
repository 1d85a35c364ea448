"""Arrays of other libraries that NumPy cannot simply take: on a GPU, or of bfloat16."""

import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from axisfold.tensors.dtypes import BFLOAT16
from axisfold.tensors.values import Values

#: DLPack's numbers for kinds of memory. The host's are plain, or pinned by CUDA or by ROCm.
HOST_MEMORY, OPENCL_MEMORY = (1, 3, 11), 4
_PACKAGE = Path(__file__).parents[1]


def is_instance(x: Any, module: str, name: str) -> bool:
    """Whoever holds one has imported its library, so we need not."""
    return isinstance(x, getattr(sys.modules.get(module), name, ()))


def is_in_opencl(x: Any) -> bool:
    """Whether DLPack says that it is in OpenCL's memory, as it does of pyclesperanto's."""
    return type(x) is not np.ndarray and _memory_kind(x) == OPENCL_MEMORY


def as_numpy(x: Any) -> Values:
    """Whatever NumPy or DLPack takes. One that has to leave a GPU for this warns."""
    is_on_host = _memory_kind(x) in HOST_MEMORY
    if is_instance(x, "torch", "Tensor"):
        values = from_torch(x)
    elif hasattr(x, "__dlpack__") and not hasattr(x, "__array__"):
        values = np.from_dlpack(x, device=None if is_on_host else "cpu")
    else:
        values = np.asarray(x) if is_on_host else _downloaded(x)
    if not is_on_host:
        way_out = "try axisfold.wrap, or " * is_in_opencl(x)
        warnings.warn(
            f"this array of {type(x).__module__.partition('.')[0]} is on a GPU, but this call "
            f"takes it through the host; {way_out}download it yourself if you mean that",
            RuntimeWarning,
            stacklevel=_frames_to_user(),
        )
    return values


def from_torch(tensor: Any) -> Values:
    """It shares the memory, and keeps the strides, of a tensor on the CPU."""
    torch = sys.modules["torch"]
    is_bfloat16 = tensor.dtype is torch.bfloat16  # which NumPy has only through ml_dtypes
    values: Values = (tensor.view(torch.int16) if is_bfloat16 else tensor).numpy(force=True)
    return values.view(BFLOAT16.numpy) if is_bfloat16 else values


def _memory_kind(x: Any) -> int:
    if hasattr(type(x), "__dlpack_device__"):
        with suppress(BufferError, ValueError):  # on a device that DLPack has no number for
            return int(x.__dlpack_device__()[0])
    return HOST_MEMORY[0]


def _downloaded(x: Any) -> Values:
    try:
        return np.asarray(x)
    except TypeError:  # CuPy makes no copy unasked.
        return np.from_dlpack(x, device="cpu")


def _frames_to_user() -> int:
    frame, count = sys._getframe(1), 1
    while frame.f_back and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        frame, count = frame.f_back, count + 1
    return count
