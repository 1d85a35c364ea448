"""Encodes, submits and waits for commands.

This is the path of every call, so it uses wgpu's C functions directly: their Python wrappers cost
several times as much, and wait through a second thread.
"""

from collections.abc import Callable
from time import monotonic
from typing import Any

import wgpu
from wgpu.backends.wgpu_native import ffi, lib

from axisfold.runtimes.webgpu.failures import Guard

#: A pointer to one of wgpu's C objects.
Pointer = Any
NULL = ffi.NULL
#: Each unfinished submission holds memory, so the host stays at most twice this many ahead.
SUBMISSIONS_AHEAD = 64
#: Each small write holds a staging buffer until it has been submitted and has run.
WRITES_PER_SUBMISSION = 16
#: wgpu's header declares a 32-bit result for a poll, but only its lowest byte is set.
RUST_BOOL = 0xFF


class Queue:
    """A device's queue. All its methods are called inside `guard`."""

    def __init__(self, device: wgpu.GPUDevice, polling_seconds: float) -> None:
        self.device = device
        self.guard = Guard()
        self._device = device._internal
        self._queue = device.queue._internal
        self._commands = ffi.new("WGPUCommandBuffer[1]")
        self._awaited = ffi.new("WGPUSubmissionIndex *")
        self._polling_seconds = polling_seconds
        self._latest = self._checkpoint = 0
        self._since_checkpoint = 0
        self._unsubmitted_writes = 0

    def submit(self, encode: Callable[..., None], *arguments: Any) -> int:
        """Queue what `encode(encoder, *arguments)` records, and return the submission's index."""
        encoder = lib.wgpuDeviceCreateCommandEncoder(self._device, NULL)
        try:
            encode(encoder, *arguments)
            self._commands[0] = lib.wgpuCommandEncoderFinish(encoder, NULL)
        finally:
            lib.wgpuCommandEncoderRelease(encoder)
        try:
            self.guard.check()
            submission: int = lib.wgpuQueueSubmitForIndex(self._queue, 1, self._commands)
        finally:
            lib.wgpuCommandBufferRelease(self._commands[0])
        self._latest, self._unsubmitted_writes = submission, 0
        self._since_checkpoint += 1
        if self._since_checkpoint >= SUBMISSIONS_AHEAD:
            self.wait_for(self._checkpoint)
            self._checkpoint, self._since_checkpoint = submission, 0
        return submission

    def write(self, buffer: wgpu.GPUBuffer, offset: int, data: Any) -> None:
        """Copy a few whole words to a buffer, ahead of the next submission."""
        source = ffi.from_buffer(data)
        lib.wgpuQueueWriteBuffer(self._queue, buffer._internal, offset, source, len(source))
        self._unsubmitted_writes += 1
        if self._unsubmitted_writes >= WRITES_PER_SUBMISSION:
            self.flush()

    def wait_for(self, submission: int) -> None:
        """Wait until a submission has run. Index 0 comes before the first."""
        if submission == self._latest:  # A poll tells only whether the whole queue has run.
            until = monotonic() + self._polling_seconds
            while monotonic() < until:
                if lib.wgpuDevicePoll(self._device, False, NULL) & RUST_BOOL:
                    return
        if submission:
            self._awaited[0] = submission
            lib.wgpuDevicePoll(self._device, True, self._awaited)

    def run_callbacks(self) -> None:
        lib.wgpuDevicePoll(self._device, False, NULL)

    def flush(self) -> int:
        """Send any small writes that are waiting."""
        return self.submit(_encode_nothing)

    def finish(self) -> None:
        # Submitting also finds a lost device, before a wait would abort.
        self.wait_for(self.flush())

    def seconds_per_tick(self) -> float:
        nanoseconds: float = lib.wgpuQueueGetTimestampPeriod(self._queue)
        return nanoseconds * 1e-9


def _encode_nothing(encoder: Pointer) -> None:
    pass
