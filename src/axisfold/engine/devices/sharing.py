"""Memory that passes between axisfold and another library, in either direction."""

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Hashable
from typing import Any, cast

import numpy as np

from axisfold.engine.devices.device import Device
from axisfold.engine.devices.discovery import device_for
from axisfold.engine.memory.pool import Block, Memory
from axisfold.engine.run.queue import PROMPTLY_FREED_BYTES, Queue
from axisfold.errors import UnsupportedError
from axisfold.runtimes.foreign import Owner

#: Owners whose kernels stay compiled while no array is on them. Others are let go.
KEPT_OWNERS = 4

_devices = weakref.WeakValueDictionary[Hashable, Device]()
_recent: deque[Device] = deque(maxlen=KEPT_OWNERS)
_numbers = itertools.count()
_looking_up = threading.Lock()


class ForeignMemory(Memory):
    """A hold on a buffer or texture that is not ours to pad, to reuse or to free."""

    __slots__ = ("is_assignable", "source", "write_refusal")

    def __init__(
        self, device: Device, block: Block, nbytes: int, source: object, write_refusal: str | None
    ) -> None:
        queue, is_large = queue_of(device), nbytes >= PROMPTLY_FREED_BYTES
        super().__init__(block, nbytes, queue.give_back_now if is_large else queue.pool.give_back)
        self.source = source  # the user's object, which a memory pool must not take back
        self.write_refusal = write_refusal
        self.is_assignable = False  # whether that refusal is only for `out=`


def device_of(owner: Owner) -> Device:
    """The one device that runs on this user's device, queue or context."""
    with _looking_up:
        device = _devices.get((owner.api, owner.identity))
        if device is None:
            device = device_for(f"{owner.api}:wrapped{next(_numbers)}", owner.describe())
            queue_of(device).is_guest = True  # A queue that cannot serve is refused now.
            _devices[owner.api, owner.identity] = device
        if device in _recent:
            _recent.remove(device)
        _recent.append(device)
    return device


def queue_of(device: Device) -> Queue:
    return cast(Queue, device.hardware.backend)


def hand_over(device: Device, memory: Memory) -> Any:
    """The library's own object for `memory`, which from now on is the user's to keep."""
    queue = device.hardware.backend
    if not (isinstance(queue, Queue) and hasattr(queue.runtime, "hand_over")):
        raise UnsupportedError(
            f"no other library can use the memory of {device.name}; use .numpy(), or reduce "
            "an array from axisfold.wrap"
        )
    queue.captures.refuse_wait()
    block = memory.block
    with queue.lock:
        queue.flush()
        block.check_written()
        native = queue.runtime.hand_over(block.handle)
        if block.kind is not None:
            queue._forget(block)  # Its recordings took it to be ours alone.
            block.kind = None
            queue.counters.allocated_bytes -= block.nbytes
    return native


def is_same_memory(a: Memory, b: Memory) -> bool:
    """PyOpenCL has many objects for one buffer, which compare equal."""
    first, second = a.block.handle, b.block.handle
    first, second = getattr(first, "native", first), getattr(second, "native", second)
    return first is second or (not isinstance(first, np.ndarray) and bool(first == second))
