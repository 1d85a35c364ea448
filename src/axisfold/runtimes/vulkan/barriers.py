"""The barriers that keep the queue in order.

A copy has one on each side, so that the one before a dispatch need only cover other dispatches.
"""

import vulkan as vk

from axisfold.runtimes.vulkan.binding import NULL, CData, lib, struct

COMPUTE = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
TRANSFER = vk.VK_PIPELINE_STAGE_TRANSFER_BIT
HOST = vk.VK_PIPELINE_STAGE_HOST_BIT
SHADER_ACCESS = vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_SHADER_WRITE_BIT
TRANSFER_ACCESS = vk.VK_ACCESS_TRANSFER_READ_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT


class Barrier:
    """Makes the writes of earlier stages visible to some accesses of later ones."""

    def __init__(self, earlier: int, writes: int, later: int, accesses: int) -> None:
        memory = struct("VkMemoryBarrier", srcAccessMask=writes, dstAccessMask=accesses)
        self.parts = earlier, later, memory
        self._arguments = (earlier, later, 0, 1, memory, 0, NULL, 0, NULL)

    def encode(self, commands: CData) -> None:
        lib.vkCmdPipelineBarrier(commands, *self._arguments)


BEFORE_DISPATCH = Barrier(COMPUTE, vk.VK_ACCESS_SHADER_WRITE_BIT, COMPUTE, SHADER_ACCESS)
BEFORE_COPY = Barrier(COMPUTE, vk.VK_ACCESS_SHADER_WRITE_BIT, TRANSFER, TRANSFER_ACCESS)
AFTER_COPY = Barrier(
    TRANSFER,
    vk.VK_ACCESS_TRANSFER_WRITE_BIT,
    COMPUTE | TRANSFER | HOST,
    SHADER_ACCESS | TRANSFER_ACCESS | vk.VK_ACCESS_UNIFORM_READ_BIT | vk.VK_ACCESS_HOST_READ_BIT,
)
