"""Memory that another library made, and the device that it lives on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from axisfold.runtimes.base import Adapter, Handle
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import Storage


class Owner(NamedTuple):
    """A user's device, queue or context. The runtime that `describe` leads to keeps it alive."""

    api: str
    identity: Hashable
    describe: Callable[[], Adapter]


@dataclass(frozen=True)
class ForeignBuffer:
    owner: Owner
    handle: Handle
    nbytes: int
    write_refusal: str | None = None


@dataclass(frozen=True)
class ForeignTexture:
    owner: Owner
    #: Its handle as each kind of storage that it can serve as.
    handles: dict[Storage, Handle]
    format: str  # as its own library spells it
    size: tuple[int, int, int]
    channels: int
    component: DType  # as a shader reads it: float32 if it is normalized
    is_normalized: bool
    #: Of a normalized one, the integers that it stores, if a shader can get them back exactly.
    stored: DType | None = None
    write_refusal: str | None = None
