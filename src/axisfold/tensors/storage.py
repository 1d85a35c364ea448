"""The kinds of device memory that hold a tensor."""

import enum
import math
from dataclasses import dataclass
from typing import NamedTuple

from axisfold.extents.symbolic import larger
from axisfold.tensors.dtypes import BFLOAT16, BOOL, UINT8, UINT16, DType

TEXEL_COMPONENTS = 4
#: The narrowest load. A binding is a whole number of these.
WORD_BYTES = 4
#: The widest load. Our buffers are padded to a multiple of it, so no load runs past the end.
VECTOR_BYTES = 16
_FORMAT_SUFFIXES = {"float": "float", "signed": "sint", "unsigned": "uint"}


class Storage(enum.Enum):
    BUFFER = "buffer"
    TEXTURE_2D = "2D texture"
    TEXTURE_3D = "3D texture"
    TEXTURE_ARRAY = "2D array texture"


class TextureForm(NamedTuple):
    """How another library's texture may differ from ours."""

    channels: int = TEXEL_COMPONENTS  # only kernels that write it need to know
    is_normalized: bool = False  # a shader sees its unsigned integers as fractions of the largest
    is_layered: bool = False  # an array texture, where ours would be 3D

    def format_name(self, component: DType) -> str:
        """As WebGPU spells it."""
        suffix = "unorm" if self.is_normalized else _FORMAT_SUFFIXES[component.kind]
        return f"{'rgba'[: self.channels]}{component.bits}{suffix}"


OUR_FORM = TextureForm()


@dataclass(frozen=True)
class TextureFormat:
    """An RGBA texture. `component` is float32, float16 or an integer type of up to 32 bits."""

    storage: Storage
    component: DType
    size: tuple[int, int, int]  # x, y, z in texels; z is the layer of an array, and 1 in 2D

    @property
    def nbytes(self) -> int:
        return math.prod(self.size) * TEXEL_COMPONENTS * self.component.itemsize


def component_dtype(dtype: DType) -> DType:
    """The texel component that holds `dtype`: no API has bool or bfloat16 texture formats."""
    return {BOOL: UINT8, BFLOAT16: UINT16}.get(dtype, dtype)


def ceil_div(amount: int, unit: int) -> int:
    return -(-amount // unit)


def round_up(amount: int, unit: int) -> int:
    return ceil_div(amount, unit) * unit


def padded_bytes(nbytes: int) -> int:
    """The size of the buffer that we allocate for `nbytes` of data. No API binds an empty one."""
    return round_up(larger(nbytes, 1), VECTOR_BYTES)
