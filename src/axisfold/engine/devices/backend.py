"""What a device needs of whatever does its work."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from axisfold.engine.devices.counters import Counters
from axisfold.engine.devices.graph import Captures
from axisfold.engine.memory.host import HostData
from axisfold.engine.memory.pool import Memory
from axisfold.planning.recipe import Recipe
from axisfold.runtimes.base import Bytes
from axisfold.tensors.tensor import Tensor


class Executable(Protocol):
    """A recipe that is ready to run."""

    def run(
        self, inputs: Sequence[Memory], results: Sequence[Memory] | None = None
    ) -> Sequence[Memory]:
        """Queue it, writing to `results` or else to new memory."""

    def run_on_host(self, inputs: Sequence[HostData], results: Sequence[Bytes]) -> None:
        """Run it from host memory to host memory, holding no more than its windows."""


class Backend(Protocol):
    """Shared by a device and all its restricted forms. Any thread may call it."""

    counters: Counters
    captures: Captures[Any]

    def upload(self, tensor: Tensor, data: Bytes) -> Memory:
        """`data` is a buffer's bytes, or texels."""

    def fill(self, memory: Memory, tensor: Tensor, data: Bytes) -> None:
        """As `upload`, into memory that `tensor` fills."""

    def download(self, memory: Memory, tensor: Tensor, into: Bytes, offset: int = 0) -> None: ...

    def prepare(self, recipe: Recipe) -> Executable: ...

    def batch(self) -> AbstractContextManager[None]: ...

    def synchronize(self) -> None: ...
