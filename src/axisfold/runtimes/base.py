"""The one protocol behind which every API sits. Runtimes know nothing of reductions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from axisfold.dialects.shader import Shader, Target
from axisfold.planning.device.limits import Limits
from axisfold.tensors.storage import TextureFormat

#: A buffer, texture, program or recording. Only the runtime that made it looks inside.
Handle = Any
#: One-dimensional and contiguous.
Bytes = NDArray[np.uint8]


class Binding(NamedTuple):
    """A texture, or `size` bytes of a buffer from `offset` (a multiple of the alignment)."""

    resource: Handle
    offset: int = 0
    size: int = 0


class Dispatch(NamedTuple):
    program: Handle
    bindings: tuple[Binding, ...]  # one for each of the shader's slots
    arguments: bytes
    groups: tuple[int, int, int]


class Runtime(Protocol):
    """One open device with one queue.

    Everything takes effect in the order it was asked for: a dispatch, read or write sees all that
    came before it. Callers hold a lock, but may call from any thread. Failures are `DeviceError`,
    `OutOfMemoryError` or `UnsupportedError`, never the binding's own exceptions.

    One whose memory another library can use also has `hand_over(handle)`, which gives that
    library's object for a buffer or texture.
    """

    target: Target
    limits: Limits

    def allocate(self, nbytes: int) -> Handle:
        """A buffer of undefined contents. `nbytes` is a positive multiple of 16."""

    def allocate_texture(self, format: TextureFormat) -> Handle:
        """A texture of undefined contents, which shaders may read or write."""

    def release(self, handle: Handle) -> None:
        """Free a buffer, texture or recording once the queued work that uses it has run."""

    def write(self, buffer: Handle, data: Bytes, offset: int = 0) -> None:
        """Copy `data`, of any length, to a 16-byte aligned offset. The caller may then reuse it.

        The bytes from the end of `data` to the next multiple of 16 may be overwritten.
        """

    def read(self, buffer: Handle, into: Bytes, offset: int = 0) -> None:
        """Wait, and fill `into`, of any length, from a 16-byte aligned offset."""

    def write_texture(self, texture: Handle, data: Bytes) -> None:
        """Fill a texture from tightly packed texels in (z, y, x, component) order."""

    def read_texture(self, texture: Handle, into: Bytes) -> None:
        """Wait, and copy a texture out in the order that `write_texture` takes."""

    def compile(self, shader: Shader) -> Handle:
        """A program, which lives as long as the runtime."""

    def record(self, dispatches: Sequence[Dispatch]) -> Handle:
        """Prepare dispatches so that `submit` has as little as possible left to do.

        A recording may be submitted again while it is still queued. It is not submitted after
        one of its resources has been released.
        """

    def submit(self, recordings: Sequence[Handle], next_read: Binding | None = None) -> None:
        """Queue recordings as one submission, without waiting for them.

        `next_read` is what `read` is about to ask for, which may be copied in the same submission.
        """

    def time(self, recording: Handle, repeats: int) -> list[float]:
        """Run a recording `repeats` times, and return the seconds that each run took.

        The clock is the device's, and the host's time to issue the dispatches is left out.
        """

    def synchronize(self) -> None:
        """Wait until all queued work has run."""


@dataclass(frozen=True)
class Adapter:
    """A device that an API has found. Each API's module lists them with `find_adapters()`.

    Where there is none, `find_adapters` raises a `DeviceError` that says why and what to install.
    """

    description: str  # the device's own name, then its driver
    driver: str  # changes whenever the driver's version does
    limits: Limits
    open: Callable[[], Runtime]
