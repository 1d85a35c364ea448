"""Memory that passes between axisfold and another library, in either direction."""

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Hashable
from typing import Any, cast

from axisfold.engine.devices.device import Device
from axisfold.engine.devices.discovery import device_for
from axisfold.engine.memory.pool import Block, Memory
from axisfold.engine.run.queue import Queue
from axisfold.errors import UnsupportedError
from axisfold.runtimes.base import Handle
from axisfold.runtimes.foreign import Owner

#: Owners whose kernels stay compiled while no array is on them. Others are let go.
KEPT_OWNERS = 4

_devices = weakref.WeakValueDictionary[Hashable, Device]()
_recent: deque[Device] = deque(maxlen=KEPT_OWNERS)
_numbers = itertools.count()
_looking_up = threading.Lock()


class ForeignMemory(Memory):
    """A hold on a buffer or texture that is not ours to pad, to reuse or to free."""

    __slots__ = ("source", "write_refusal")

    def __init__(
        self, device: Device, block: Block, nbytes: int, source: object, write_refusal: str | None
    ) -> None:
        super().__init__(block, nbytes, queue_of(device).way_back(block))
        self.source = source  # the user's object, which a memory pool must not take back
        self.write_refusal = write_refusal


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


def native_of(handle: Handle) -> Any:
    """What two handles have in common if they stand for the same memory."""
    return getattr(handle, "native", handle)
