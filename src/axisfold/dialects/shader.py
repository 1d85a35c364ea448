"""Shader text, with all that a host must know to run it."""

from dataclasses import dataclass
from typing import Literal

from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import OUR_FORM, Storage, TextureForm

#: "wgsl" is for browsers; "wgpu" leaves out the directives that wgpu rejects.
#: "vulkan-addressed" is for our own runtime, on devices with buffer addresses.
Target = Literal["wgsl", "wgpu", "vulkan", "vulkan-addressed", "gles", "opencl"]

ADDRESS_BYTES = 8


@dataclass(frozen=True)
class Slot:
    """One buffer or texture that a shader binds.

    A texture that is read is a sampled texture, fetched by integer coordinates with no filter.
    One that is written is a write-only storage image.
    """

    name: str
    storage: Storage
    writable: bool
    component: DType | None = None  # of a texture's texels
    form: TextureForm = OUR_FORM


@dataclass(frozen=True)
class Shader:
    """A compute shader. Slot `i` has binding `i`, and the arguments are one block of 32-bit words.

    | Target | Slot `i`                                  | Arguments                          |
    |--------|-------------------------------------------|------------------------------------|
    | WGSL   | group 0, binding `i`                      | uniform buffer, binding len(slots) |
    | Vulkan | set 0, binding `i`; a texture that is     | push constants, or else a uniform  |
    |        | read is a combined image sampler          | buffer at binding len(slots)       |
    | GLES   | storage buffer, texture or image unit `i` | uniform buffer, binding 0          |
    | OpenCL | kernel parameter `i`                      | the next parameter, a struct       |

    OpenCL has no binding offsets, so a `uint` follows for each buffer: where its binding starts,
    in units of 16 bytes. Sub-buffers would do, but NVIDIA's driver crashes on freeing large ones.
    """

    text: str
    entry: str
    workgroup_size: int
    slots: tuple[Slot, ...]
    argument_bytes: int  # a positive multiple of 16
    push_constants: bool = False
    features: frozenset[str] = frozenset()  # of "subgroups" and "float64"
    addresses: int = 0  # if any, the address of each buffer slot follows the push constants
