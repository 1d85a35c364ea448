"""Submits command buffers, and learns when they have run."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from time import monotonic

import vulkan as vk

from axisfold.errors import DeviceError
from axisfold.runtimes.interrupts import allow_interrupt
from axisfold.runtimes.vulkan.binding import CData, array, call, create, fetch, lib, struct

#: A wait returns to Python this often, so that Ctrl-C works.
WAIT_SLICE_NANOSECONDS = 100_000_000
#: With this many clean-ups waiting, a fence is worth a submission of its own.
CLEANUPS_PER_FENCE = 32
#: Each unfinished submission holds a command buffer, so the host stays at most this many ahead.
SUBMISSIONS_AHEAD = 64

Cleanup = Callable[[], None]


@dataclass(slots=True)
class _Submission:
    """What one submission needs, all of which serves again once it has run."""

    commands: CData
    info: CData
    fence: CData
    fences: CData  # the same, as an array of one
    contents: object = None  # names what `commands` holds, if that can be submitted again


@dataclass(eq=False, slots=True)
class Checkpoint:
    """A place in the queue. When it has passed, so has all that was submitted before it."""

    submission: _Submission
    cleanups: list[Cleanup]
    passed: bool = False


class Queue:
    """The device's one queue."""

    def __init__(self, device: CData, family: int, polling_seconds: float) -> None:
        self._device = device
        self._handle = fetch("vkGetDeviceQueue", "VkQueue", device, family, 0)
        self._polling_seconds = polling_seconds
        self._process = os.getpid()
        self._pool = create(
            "CommandPool",
            device,
            flags=vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
            queueFamilyIndex=family,
        )
        self._beginning = struct("VkCommandBufferBeginInfo")
        self._checkpoints: deque[Checkpoint] = deque()
        self._spare: list[_Submission] = []
        self._cleanups: list[Cleanup] = []  # for the next checkpoint
        self.latest: Checkpoint | None = None

    def submit(
        self, encode: Callable[[CData], None] | None = None, contents: object = None
    ) -> Checkpoint:
        """Queue the commands that `encode` puts in a command buffer, and mark the place after.

        Equal `contents` promise equal commands, so a buffer that holds them is sent as it is.
        """
        submission = self._take_submission()
        commands, info, fence = submission.commands, submission.info, submission.fence
        try:
            if encode and (contents is None or contents != submission.contents):
                submission.contents = contents
                call("vkBeginCommandBuffer", commands, self._beginning)
                encode(commands)
                call("vkEndCommandBuffer", commands)
            call("vkQueueSubmit", self._handle, int(encode is not None), info, fence)
        except BaseException:
            lib.vkResetCommandBuffer(commands, 0)
            submission.contents = None
            self._spare.append(submission)
            raise
        self.latest, self._cleanups = Checkpoint(submission, self._cleanups), []
        self._checkpoints.append(self.latest)
        return self.latest

    def secondary(self, encode: Callable[[CData], None], undo: ExitStack) -> CData:
        """A command buffer that others may execute any number of times, until `undo` frees it."""
        commands = self._allocate(vk.VK_COMMAND_BUFFER_LEVEL_SECONDARY)
        undo.callback(lib.vkFreeCommandBuffers, self._device, self._pool, 1, [commands])
        beginning = struct(
            "VkCommandBufferBeginInfo",
            flags=vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
            pInheritanceInfo=struct("VkCommandBufferInheritanceInfo"),
        )
        call("vkBeginCommandBuffer", commands, beginning)
        encode(commands)
        call("vkEndCommandBuffer", commands)
        return commands

    def defer(self, cleanup: Cleanup) -> None:
        """Call `cleanup` some time after all that is queued now has run."""
        self._cleanups.append(cleanup)

    def collect(self, *, eagerly: bool = False) -> None:
        """Run the clean-ups that are due, without waiting."""
        if len(self._cleanups) >= (1 if eagerly else CLEANUPS_PER_FENCE):
            self.submit()
        while self._checkpoints and self._retire_oldest(timeout=0):
            pass

    def wait(self, checkpoint: Checkpoint, *, interruptible: bool = True) -> None:
        if os.getpid() != self._process:  # the driver's threads are gone, so it would never end
            raise DeviceError(
                "a Vulkan device does not survive a fork; start processes with the 'spawn' method"
            )
        until = monotonic() + self._polling_seconds
        while not checkpoint.passed and monotonic() < until:
            self._retire_oldest(timeout=0)
        while not checkpoint.passed:
            if not self._retire_oldest(WAIT_SLICE_NANOSECONDS) and interruptible:
                allow_interrupt()

    def drain(self) -> None:
        """Wait for all queued work, and run every clean-up."""
        # With nothing queued, an empty submission still finds out if the device was lost.
        self.wait(self._checkpoints[-1] if self._checkpoints else self.submit())
        while self._cleanups:
            self._cleanups.pop(0)()

    def drain_at_exit(self) -> None:
        """A driver that is unloaded in the middle of a kernel crashes the process."""
        if os.getpid() == self._process:
            lib.vkQueueWaitIdle(self._handle)

    def _allocate(self, level: int) -> CData:
        request = struct(
            "VkCommandBufferAllocateInfo", commandPool=self._pool, level=level, commandBufferCount=1
        )
        return fetch("vkAllocateCommandBuffers", "VkCommandBuffer", self._device, request)

    def _take_submission(self) -> _Submission:
        if len(self._checkpoints) >= SUBMISSIONS_AHEAD:
            self.wait(self._checkpoints[0], interruptible=False)
        if self._spare or (self._checkpoints and self._retire_oldest(timeout=0)):
            submission = self._spare.pop()
            call("vkResetFences", self._device, 1, submission.fences)
            return submission
        commands = self._allocate(vk.VK_COMMAND_BUFFER_LEVEL_PRIMARY)
        info = struct(
            "VkSubmitInfo",
            commandBufferCount=1,
            pCommandBuffers=array("VkCommandBuffer", [commands]),
        )
        fence = create("Fence", self._device)
        return _Submission(commands, info, fence, array("VkFence", [fence]))

    def _retire_oldest(self, timeout: int) -> bool:
        oldest = self._checkpoints[0]
        fences = oldest.submission.fences
        if call("vkWaitForFences", self._device, 1, fences, True, timeout) == vk.VK_TIMEOUT:
            return False
        oldest.passed = True
        self._checkpoints.popleft()
        self._spare.append(oldest.submission)
        while oldest.cleanups:
            oldest.cleanups.pop(0)()
        return True
