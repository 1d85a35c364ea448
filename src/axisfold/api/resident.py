"""A tensor that stays on a device: its memory, its views, and its way back to the host."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from axisfold.api.inputs import host_values
from axisfold.engine.devices.device import Device
from axisfold.engine.devices.sharing import ForeignMemory, hand_over
from axisfold.engine.memory.host import as_bytes, strided_view
from axisfold.engine.memory.pool import Memory
from axisfold.engine.run.assignment import assign, assign_host_data
from axisfold.engine.run.prepared import copied
from axisfold.errors import Error, InvalidValueError, LayoutError
from axisfold.planning.device.fitting import inherited_layout
from axisfold.runtimes.interrupts import is_in_section
from axisfold.tensors import views
from axisfold.tensors.axes import Shape
from axisfold.tensors.layouts import BUFFER
from axisfold.tensors.quant import Quant
from axisfold.tensors.storage import TEXEL_COMPONENTS, VECTOR_BYTES
from axisfold.tensors.tensor import Tensor
from axisfold.tensors.values import Values

#: A view that leaves out more than this many bytes of its span is gathered on the device first.
SPARSE_VIEW_BYTES = 1 << 20
#: The repr of an array with more elements leaves them out, and so does not wait for the device.
MOST_SHOWN = 64


class Resident:
    """`Array` adds the reductions, which are built on this."""

    __slots__ = ("__weakref__", "_memory", "_tensor", "device")

    def __init__(self, tensor: Tensor, memory: Memory, device: Device) -> None:
        self._tensor, self._memory, self.device = tensor, memory, device

    @property
    def shape(self) -> Shape:
        return self._tensor.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._tensor.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._tensor.dtype.numpy

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def layout(self) -> str:
        return self._tensor.layout_name

    @property
    def quant(self) -> Quant | None:
        return self._tensor.quant

    @property
    def native(self) -> Any:
        """Its buffer or texture, as an object of wgpu, ModernGL or PyOpenCL that you may keep."""
        if not self._tensor.is_whole:
            raise InvalidValueError("a view has no memory of its own; use .copy().native")
        if isinstance(self._memory, ForeignMemory):
            hand_over(self.device, self._memory)  # which sends any work that is still batched
            return self._memory.source
        return hand_over(self.device, self._memory)

    def numpy(self) -> Values:
        """Wait for the values, and copy them to the host. Quantized ones come as stored."""
        tensor = self._tensor
        if isinstance(self._memory, ForeignMemory):  # Its usage or format may allow no download.
            return self._copy(BUFFER).numpy()
        if tensor.region:
            if tensor.nbytes > self.nbytes + SPARSE_VIEW_BYTES:
                return self._copy(BUFFER).numpy()
            texels = self._download(np.empty(tensor.nbytes, np.uint8))
            return strided_view(texels, tensor.unpacked(TEXEL_COMPONENTS)).copy()
        if tensor.layout:
            return tensor.layout.unpack(self.texels(), tensor.shape)
        if tensor.is_whole:
            return self._download(np.empty(tensor.shape, tensor.dtype.numpy))
        start = tensor.first_byte // VECTOR_BYTES * VECTOR_BYTES
        if tensor.nbytes - start > self.nbytes + SPARSE_VIEW_BYTES:
            return self.copy().numpy()
        span = self._download(np.empty(tensor.nbytes - start, np.uint8), start)
        moved = replace(tensor, offset=tensor.offset - start // self.dtype.itemsize)
        return strided_view(span, moved).copy()

    def texels(self) -> Values:
        """A packed array as it is stored, with shape (z, y, x, 4)."""
        layout, shape = self._tensor.layout, self._tensor.whole_shape
        if layout is None:
            raise LayoutError("an array in layout 'buffer' has no texels; use .numpy()")
        if not self._tensor.is_whole:
            raise LayoutError("a view has no texels of its own; use .numpy(), or .copy().texels()")
        if isinstance(self._memory, ForeignMemory):
            return layout.pack(self.numpy().reshape(shape))
        return self._download(np.empty((*layout.size(shape)[::-1], TEXEL_COMPONENTS), self.dtype))

    def item(self) -> Any:
        if self.size != 1:
            raise InvalidValueError(
                f"an array of shape {self.shape} is not one value; use .numpy()"
            )
        return self.numpy().item()

    def copy(self) -> Self:
        """A whole array of the same values, made on the device, in the layout of a result."""
        layout = inherited_layout(self._tensor, self.shape, self._tensor.dtype, self.device.limits)
        return self._copy(layout.name if layout else BUFFER)

    def transpose(self, *axes: Any) -> Self:
        """A view with its axes in the given order, or reversed."""
        return self._view(views.transposed(self._tensor, _one_or_many(axes) if axes else None))

    @property
    def T(self) -> Self:
        return self.transpose()

    def reshape(self, *shape: Any) -> Self:
        """A view of another shape. Where that would need a copy, it raises."""
        return self._view(views.reshaped(self._tensor, _one_or_many(shape)))

    def __getitem__(self, key: Any) -> Self:
        return self._view(views.indexed(self._tensor, key))

    def __setitem__(self, key: Any, data: Any) -> None:
        """Fill it, or a view of it, in place. `data` broadcasts and is cast as in NumPy."""
        is_all = key is ... or (self.shape and isinstance(key, slice) and key == slice(None))
        target = self._tensor if is_all else views.indexed(self._tensor, key)
        if not isinstance(data, Resident):
            assign_host_data(self.device, target, self._memory, cast_on_host(data, self.dtype))
        elif data is not self and data._memory is self._memory and data._tensor == target:
            return  # `x[1:] += 1` ends by assigning the view that it has filled.
        elif data.device.hardware is self.device.hardware:
            assign(self.device, target, self._memory, data._tensor, data._memory)
        else:
            raise InvalidValueError(
                f"the source is on {data.device.name}, but the array is on {self.device.name}; "
                "move it with axisfold.asarray(x, device=...)"
            )

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: object) -> bool:
        return value in self.numpy()

    # By identity, `x.argmax() == 3` would be silently false.
    def __eq__(self, other: object) -> Any:
        return self.numpy() == other

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other

    __hash__ = object.__hash__

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise TypeError(f"only an integer array of rank 0 is an index, not {self._summary()}")
        return int(self)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Values:
        if copy is False:
            raise InvalidValueError("an array on a device cannot reach NumPy without a copy")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> Any:
        raise TypeError("an array on a device cannot be pickled; pickle its .numpy()")

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __repr__(self) -> str:
        shown = self._shown()
        if isinstance(shown, np.ndarray):
            shown = np.array2string(shown, separator=", ")
        gap = "\n" if "\n" in shown else " "
        return f"<axisfold.Array {self._summary()}{f':{gap}{shown}' if shown else ''}>"

    def __format__(self, spec: str) -> str:
        """One of rank 0 formats as its value does."""
        if not spec:
            shown = "" if self.shape else self._shown()
            return str(shown if isinstance(shown, np.ndarray) else self)
        if self.shape:
            raise TypeError(f"format {spec!r} is for an array of rank 0, not {self._summary()}")
        return format(self.item(), spec)

    def _summary(self) -> str:
        quant = f", {self.quant}" if self.quant else ""
        return f"{self.dtype} {self.shape}, {self.layout}{quant}, on {self.device.name}"

    def _shown(self) -> Values | str:
        """A few values, or what to say in their place. A wait must not be recorded, or deadlock."""
        if not 0 < self.size <= MOST_SHOWN or is_in_section():
            return ""
        try:
            return "" if self.device.hardware.backend.captures.current() else self.numpy()
        except Error as error:
            return f"unreadable ({error})"

    def _copy(self, layout: str) -> Self:
        return type(self)(*copied(self.device, self._tensor, self._memory, layout), self.device)

    def _view(self, tensor: Tensor) -> Self:
        return type(self)(tensor, self._memory, self.device)

    def _download(self, into: Values, offset: int = 0) -> Values:
        self.device.hardware.backend.download(self._memory, self._tensor, as_bytes(into), offset)
        return into


def cast_on_host(data: Any, dtype: np.dtype[Any]) -> Values:
    """Python's numbers go straight to `dtype`, so that NumPy refuses those that it cannot hold."""
    values = data if isinstance(data, int | float | list | tuple) else host_values(data)
    try:
        return np.asarray(values, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise InvalidValueError(f"cannot put this in an array of {dtype}: {error}") from None


def _one_or_many(arguments: tuple[Any, ...]) -> Any:
    return arguments[0] if len(arguments) == 1 else arguments
