"""Device memory, and the pool that spares most calls an allocation."""

import gc
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial

from axisfold.engine.devices.counters import Counters
from axisfold.errors import DeviceError, OutOfMemoryError
from axisfold.planning.device.limits import MIB
from axisfold.runtimes.base import Handle, Runtime
from axisfold.tensors.storage import TextureFormat, padded_bytes, round_up
from axisfold.tensors.tensor import Tensor

#: A texture's format, or a buffer's size in bytes.
Kind = TextureFormat | int

MAX_POOLED_BYTES = 256 * MIB
MAX_POOLED_BLOCKS = 256
SMALLEST_BUFFER = 256
#: Buffers come in eight sizes between powers of two, so that changing shapes reuse them.
SIZES_PER_DOUBLING = 8


def buffer_kind(nbytes: int, limit: int) -> int:
    if padded_bytes(nbytes) > limit:
        raise OutOfMemoryError(
            f"{nbytes} bytes do not fit in one buffer of this device, whose limit is {limit}; "
            "pass the NumPy array itself to the reduction, which streams it"
        )
    step = max((1 << nbytes.bit_length()) // (2 * SIZES_PER_DOUBLING), SMALLEST_BUFFER)
    rounded = round_up(max(nbytes, 1), step)
    return rounded if rounded <= min(limit, MAX_POOLED_BYTES) else padded_bytes(nbytes)


def kind_for(tensor: Tensor, limit: int) -> Kind:
    return tensor.texture or buffer_kind(tensor.nbytes, limit)


@dataclass(eq=False, slots=True)
class Block:
    """A buffer or texture. Only one with a `kind` is ours, to reuse or to free."""

    handle: Handle
    kind: Kind | None = None
    nbytes: int = 0
    recordings: set[Hashable] = field(default_factory=set, repr=False)
    failure: str | None = None  # why the work that was to write it never ran

    def check_written(self) -> None:
        if self.failure is not None:
            raise DeviceError(f"this array has no values, since {self.failure}; compute it again")


class Memory:
    """An array's hold on a block, which goes back when the last view of it does.

    Its finalizer is a slot, not a method, so that dropping it need run no Python code: a Ctrl-C
    that arrived there would be ignored, and the block lost.
    """

    __slots__ = ("__del__", "block", "nbytes")

    def __init__(self, block: Block, nbytes: int, give_back: Callable[[Block], object]) -> None:
        self.block, self.nbytes, self.__del__ = block, nbytes, partial(give_back, block)


class Pool:
    """The queue runs in order, so a block can be reused while work on it is still queued."""

    def __init__(
        self, runtime: Runtime, counters: Counters, forget: Callable[[Block], None]
    ) -> None:
        self._runtime, self._counters, self._forget = runtime, counters, forget
        self._free: dict[Kind, list[Block]] = {}
        self._by_age: OrderedDict[Block, Kind] = OrderedDict()
        self._pooled_bytes = 0
        #: Held here too, or the collector would finalize a driver's object along with an array
        #: that dies in a cycle, and a dead block would come back.
        self._owned: set[Block] = set()
        #: Finalizers run at any time and in any thread, so all they do is append here.
        self.returned: deque[Block] = deque()
        self.give_back = self.returned.append

    def take(self, kind: Kind) -> Block:
        returned = self.returned
        if len(returned) == 1 and returned[0].kind == kind:
            return returned.popleft()
        self.collect()
        if kind in self._free:
            return self._withdraw(self._free[kind][-1])
        try:
            return self._allocate(kind)
        except OutOfMemoryError:
            gc.collect()  # Arrays in reference cycles, as a caught exception's frames make.
            self.collect()
            self._trim(0, 0)
            self._runtime.synchronize()
            return self._allocate(kind)

    def collect(self) -> None:
        while self.returned:
            block = self.returned.popleft()
            if block.kind is None or block.nbytes > MAX_POOLED_BYTES:
                self._release(block)
                continue
            self._free.setdefault(block.kind, []).append(block)
            self._by_age[block] = block.kind
            self._pooled_bytes += block.nbytes
        self._trim(MAX_POOLED_BYTES, MAX_POOLED_BLOCKS)

    def _trim(self, most_bytes: int, most_blocks: int) -> None:
        while self._pooled_bytes > most_bytes or len(self._by_age) > most_blocks:
            self._release(self._withdraw(next(iter(self._by_age))))

    def _withdraw(self, block: Block) -> Block:
        kind = self._by_age.pop(block)
        self._free[kind].remove(block)
        if not self._free[kind]:
            del self._free[kind]
        self._pooled_bytes -= block.nbytes
        return block

    def _allocate(self, kind: Kind) -> Block:
        if isinstance(kind, TextureFormat):
            block = Block(self._runtime.allocate_texture(kind), kind, kind.nbytes)
        else:
            block = Block(self._runtime.allocate(kind), kind, kind)
        self._owned.add(block)
        self._counters.allocated_bytes += block.nbytes
        return block

    def _release(self, block: Block) -> None:
        self._forget(block)
        if block.kind is not None:
            self._owned.remove(block)
            self._runtime.release(block.handle)
            self._counters.allocated_bytes -= block.nbytes
