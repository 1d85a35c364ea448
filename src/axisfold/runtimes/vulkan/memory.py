"""Device memory. Drivers may allow only 4,096 allocations, so small resources share slabs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import vulkan as vk

from axisfold.errors import DeviceError
from axisfold.planning.device.limits import MIB
from axisfold.runtimes.vulkan.binding import NULL, CData, fetch, lib, struct

SMALLEST_SLOT = 256
LARGEST_SLOT = 4 * MIB  # anything larger has an allocation to itself
SLOTS_PER_SLAB = 64  # as far as the two sizes below allow
SMALLEST_SLAB = 4 * MIB
LARGEST_SLAB = 32 * MIB

_HOST_VISIBLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
#: Property flags in order of preference. Reading uncached memory is some fifty times slower.
ON_DEVICE = (vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0)
ON_HOST = (_HOST_VISIBLE | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, _HOST_VISIBLE)


@dataclass(eq=False)
class Slab:
    """One allocation, cut into equal slots."""

    memory: CData
    slot_count: int
    free_offsets: list[int]
    shelf: "list[Slab]"  # the slabs of its kind that have a free slot


@dataclass(frozen=True)
class Region:
    """The memory behind one resource."""

    memory: CData
    offset: int = 0
    slab: Slab | None = None


class Allocator:
    def __init__(self, device: CData, memory_types: Sequence[int], uses_addresses: bool) -> None:
        self.uses_addresses = uses_addresses
        self._device = device
        self._memory_types = memory_types
        self._shelves: defaultdict[tuple[int, int, bool], list[Slab]] = defaultdict(list)

    def take(self, requirements: CData, *, is_image: bool) -> Region:
        """Device-local memory. Images and buffers must not be neighbours, so they share no slab."""
        if requirements.size > LARGEST_SLOT:
            return self.take_whole(requirements, ON_DEVICE)
        memory_type = self._choose_type(requirements, ON_DEVICE)
        # Slots of a power of two are aligned to anything that they can hold.
        needed = max(requirements.size, requirements.alignment, SMALLEST_SLOT)
        slot_bytes = 1 << (needed - 1).bit_length()
        shelf = self._shelves[memory_type, slot_bytes, is_image]
        if not shelf:
            slab_bytes = min(max(SLOTS_PER_SLAB * slot_bytes, SMALLEST_SLAB), LARGEST_SLAB)
            offsets = list(range(0, slab_bytes, slot_bytes))
            memory = self._allocate(slab_bytes, memory_type)
            shelf.append(Slab(memory, len(offsets), offsets, shelf))
        slab = shelf[-1]
        offset = slab.free_offsets.pop()
        if not slab.free_offsets:
            shelf.pop()
        return Region(slab.memory, offset, slab)

    def take_whole(self, requirements: CData, preferences: Sequence[int]) -> Region:
        """An allocation that is not shared."""
        memory_type = self._choose_type(requirements, preferences)
        return Region(self._allocate(requirements.size, memory_type))

    def give_back(self, region: Region) -> None:
        slab = region.slab
        if slab is not None:
            if not slab.free_offsets:
                slab.shelf.append(slab)
            slab.free_offsets.append(region.offset)
            # The last slab of a kind stays, or a loop over one array would allocate every time.
            if len(slab.free_offsets) < slab.slot_count or len(slab.shelf) == 1:
                return
            slab.shelf.remove(slab)
        lib.vkFreeMemory(self._device, region.memory, NULL)

    def _allocate(self, nbytes: int, memory_type: int) -> CData:
        flags = struct("VkMemoryAllocateFlagsInfo", flags=lib.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        info = struct(
            "VkMemoryAllocateInfo",
            pNext=flags if self.uses_addresses else NULL,
            allocationSize=nbytes,
            memoryTypeIndex=memory_type,
        )
        return fetch("vkAllocateMemory", "VkDeviceMemory", self._device, info, NULL)

    def _choose_type(self, requirements: CData, preferences: Sequence[int]) -> int:
        # Drivers list the plainest and fastest types first.
        for wanted in preferences:
            for index, flags in enumerate(self._memory_types):
                if requirements.memoryTypeBits >> index & 1 and flags & wanted == wanted:
                    return index
        raise DeviceError("the Vulkan driver offers no suitable kind of memory; update it")
