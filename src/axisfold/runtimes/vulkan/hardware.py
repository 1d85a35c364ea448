"""Finds the physical devices, reads what they can do, and opens them."""

import os
from dataclasses import dataclass
from functools import cache

import vulkan as vk

from axisfold.errors import DeviceError
from axisfold.planning.device.limits import DeviceClass, Limits
from axisfold.runtimes.mesa import quiet_mesa
from axisfold.runtimes.skipping import skipping
from axisfold.runtimes.vulkan.binding import (
    INSTALL_A_DRIVER,
    NULL,
    CData,
    array,
    fetch,
    fetch_all,
    lib,
    strings,
    struct,
    text,
)
from axisfold.tensors.storage import VECTOR_BYTES

API_VERSION = vk.VK_MAKE_VERSION(1, 1, 0)
SIZE_CONTROL = "VK_EXT_subgroup_size_control"
BUFFER_ADDRESS = "VK_KHR_buffer_device_address"
DRIVER_PROPERTIES = "VK_KHR_driver_properties"
MAINTENANCE_4 = "VK_KHR_maintenance4"
# Layered drivers such as MoltenVK are listed, and opened, only for those who name these.
PORTABILITY_ENUMERATION = "VK_KHR_portability_enumeration"
PORTABILITY_SUBSET = "VK_KHR_portability_subset"

DEVICE_CLASSES: dict[int, DeviceClass] = {
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: "discrete",
    vk.VK_PHYSICAL_DEVICE_TYPE_CPU: "software",
}
ARITHMETIC_OPERATIONS = vk.VK_SUBGROUP_FEATURE_BASIC_BIT | vk.VK_SUBGROUP_FEATURE_ARITHMETIC_BIT
SHUFFLE_OPERATIONS = (
    vk.VK_SUBGROUP_FEATURE_BASIC_BIT
    | vk.VK_SUBGROUP_FEATURE_SHUFFLE_BIT
    | vk.VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT
)


@dataclass(frozen=True)
class Hardware:
    """A physical device that has Vulkan 1.1 and a compute queue."""

    handle: CData
    description: str
    driver: str
    limits: Limits
    extensions: frozenset[str]
    memory_types: tuple[int, ...]  # the property flags of each
    queue_family: int
    timestamp_bits: int
    timestamp_seconds: float  # of one tick
    uniform_alignment: int
    #: Workgroups of a multiple of this can demand full subgroups of any size; None if none can.
    full_subgroup_size: int | None
    uses_addresses: bool
    pipeline_cache_id: bytes  # differs wherever compiled pipelines would


def find_hardware() -> list[Hardware]:
    """The usable devices, real GPUs first."""
    with quiet_mesa():
        handles = fetch_all("vkEnumeratePhysicalDevices", "VkPhysicalDevice", _instance())
    found: list[Hardware] = []
    for number, handle in enumerate(handles):
        with skipping(f"Vulkan's device {number}"):
            found += filter(None, [_inspect(handle)])
    if not found:
        raise DeviceError(f"no device has Vulkan 1.1 and a compute queue; {INSTALL_A_DRIVER}")
    return sorted(found, key=lambda hardware: hardware.limits.preference)


def open_device(hardware: Hardware) -> CData:
    """A logical device with one queue. Robust buffer access stays off: it slows every load."""
    extensions = sorted(hardware.extensions & {SIZE_CONTROL, PORTABILITY_SUBSET})
    features = struct(
        "VkPhysicalDevice16BitStorageFeatures",
        storageBuffer16BitAccess=hardware.limits.short_stores,
    )
    if hardware.full_subgroup_size:
        features = struct(
            "VkPhysicalDeviceSubgroupSizeControlFeatures",
            pNext=features,
            subgroupSizeControl=1,
            computeFullSubgroups=1,
        )
    if hardware.uses_addresses:
        extensions.append(BUFFER_ADDRESS)
        features = struct(
            "VkPhysicalDeviceBufferDeviceAddressFeatures", pNext=features, bufferDeviceAddress=1
        )
    info = struct(
        "VkDeviceCreateInfo",
        pNext=features,
        queueCreateInfoCount=1,
        pQueueCreateInfos=struct(
            "VkDeviceQueueCreateInfo",
            queueFamilyIndex=hardware.queue_family,
            queueCount=1,
            pQueuePriorities=array("float", [1.0]),
        ),
        enabledExtensionCount=len(extensions),
        ppEnabledExtensionNames=strings(extensions),
        pEnabledFeatures=struct(
            "VkPhysicalDeviceFeatures",
            shaderFloat64=hardware.limits.float64,
            shaderInt64=hardware.limits.int64,
        ),
    )
    return fetch("vkCreateDevice", "VkDevice", hardware.handle, info, NULL)


@cache
def _instance() -> CData:
    if not hasattr(lib, "vkEnumerateInstanceVersion"):
        raise DeviceError("the Vulkan loader is older than version 1.1; update it")
    portable = PORTABILITY_ENUMERATION in _extensions("Instance")
    extensions = [PORTABILITY_ENUMERATION] if portable else []
    info = struct(
        "VkInstanceCreateInfo",
        flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if portable else 0,
        pApplicationInfo=struct("VkApplicationInfo", apiVersion=API_VERSION),
        enabledExtensionCount=len(extensions),
        ppEnabledExtensionNames=strings(extensions),
    )
    return fetch("vkCreateInstance", "VkInstance", info, NULL)


def _extensions(level: str, *owner: CData) -> frozenset[str]:
    function = f"vkEnumerate{level}ExtensionProperties"
    listed = fetch_all(function, "VkExtensionProperties", *owner, NULL)
    return frozenset(text(extension.extensionName) for extension in listed)


def _properties(handle: CData, group: str) -> CData:
    """One of the structs that extend `VkPhysicalDeviceProperties2`."""
    found = struct(f"VkPhysicalDevice{group}Properties")
    lib.vkGetPhysicalDeviceProperties2(handle, struct("VkPhysicalDeviceProperties2", pNext=found))
    return found


def _inspect(handle: CData) -> Hardware | None:
    core = fetch("vkGetPhysicalDeviceProperties", "VkPhysicalDeviceProperties", handle)
    families = fetch_all(
        "vkGetPhysicalDeviceQueueFamilyProperties", "VkQueueFamilyProperties", handle
    )
    computing = [
        index
        for index, family in enumerate(families)
        if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT
    ]
    if core.apiVersion < API_VERSION or not computing:
        return None
    # On an H100, a submission to a queue without graphics is 4 us quicker.
    computing.sort(
        key=lambda index: (
            not families[index].timestampValidBits,
            families[index].queueFlags & vk.VK_QUEUE_GRAPHICS_BIT,
        )
    )
    extensions = _extensions("Device", handle)
    memory = fetch(
        "vkGetPhysicalDeviceMemoryProperties", "VkPhysicalDeviceMemoryProperties", handle
    )
    driver = f"driver {core.driverVersion:#x}"
    if DRIVER_PROPERTIES in extensions:
        named = _properties(handle, "Driver")
        driver = f"{text(named.driverName)} {text(named.driverInfo)}".strip()
    return Hardware(
        handle=handle,
        description=f"{text(core.deviceName)}, {driver}",
        driver=f"{driver} ({core.driverVersion:#x})",
        limits=_limits(handle, core, extensions, _largest_buffer(handle, memory, extensions)),
        extensions=extensions,
        memory_types=tuple(
            kind.propertyFlags for kind in memory.memoryTypes[0 : memory.memoryTypeCount]
        ),
        queue_family=computing[0],
        timestamp_bits=families[computing[0]].timestampValidBits,
        timestamp_seconds=core.limits.timestampPeriod * 1e-9,
        uniform_alignment=core.limits.minUniformBufferOffsetAlignment,
        full_subgroup_size=_full_subgroup_size(handle) if SIZE_CONTROL in extensions else None,
        uses_addresses=_uses_addresses(core, extensions),
        pipeline_cache_id=bytes(core.pipelineCacheUUID) + b"%d" % core.deviceID,
    )


def _uses_addresses(core: CData, extensions: frozenset[str]) -> bool:
    """Only on the kinds of device tested. The switch is for tools, which cannot see past them."""
    is_wanted = os.environ.get("AXISFOLD_VULKAN_ADDRESSES") != "0"
    return is_wanted and BUFFER_ADDRESS in extensions and core.deviceType in DEVICE_CLASSES


def _full_subgroup_size(handle: CData) -> int | None:
    control = struct("VkPhysicalDeviceSubgroupSizeControlFeatures")
    lib.vkGetPhysicalDeviceFeatures2(handle, struct("VkPhysicalDeviceFeatures2", pNext=control))
    if not (control.subgroupSizeControl and control.computeFullSubgroups):
        return None
    return int(_properties(handle, "SubgroupSizeControl").maxSubgroupSize)


def _largest_buffer(handle: CData, memory: CData, extensions: frozenset[str]) -> int:
    heaps = memory.memoryHeaps[0 : memory.memoryHeapCount]
    heap_bytes: int = max(
        heap.size for heap in heaps if heap.flags & vk.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT
    )
    # The allocation limit is only what is sure to work: NVIDIA's is 4 GiB, and larger ones succeed.
    if MAINTENANCE_4 in extensions:
        return min(heap_bytes, int(_properties(handle, "Maintenance4").maxBufferSize))
    return min(heap_bytes, int(_properties(handle, "Maintenance3").maxMemoryAllocationSize))


def _limits(handle: CData, core: CData, extensions: frozenset[str], buffer_bytes: int) -> Limits:
    reported = core.limits
    features = fetch("vkGetPhysicalDeviceFeatures", "VkPhysicalDeviceFeatures", handle)
    subgroups = _properties(handle, "Subgroup")
    in_compute = subgroups.supportedStages & vk.VK_SHADER_STAGE_COMPUTE_BIT
    operations = subgroups.supportedOperations if in_compute else 0
    subgroup_sizes = Limits().subgroup_sizes
    if SIZE_CONTROL in extensions:
        control = _properties(handle, "SubgroupSizeControl")
        subgroup_sizes = (control.minSubgroupSize, control.maxSubgroupSize)
    shorts = struct("VkPhysicalDevice16BitStorageFeatures")
    lib.vkGetPhysicalDeviceFeatures2(handle, struct("VkPhysicalDeviceFeatures2", pNext=shorts))
    alignment = max(reported.minStorageBufferOffsetAlignment, VECTOR_BYTES)
    return Limits(
        workgroup_size=min(
            reported.maxComputeWorkGroupInvocations, reported.maxComputeWorkGroupSize[0]
        ),
        groups_per_dimension=min(reported.maxComputeWorkGroupCount),
        binding_bytes=min(reported.maxStorageBufferRange, buffer_bytes) // alignment * alignment,
        buffer_bytes=buffer_bytes // alignment * alignment,
        shared_bytes=reported.maxComputeSharedMemorySize,
        offset_alignment=alignment,
        storage_buffers=reported.maxPerStageDescriptorStorageBuffers,
        subgroup_arithmetic=operations & ARITHMETIC_OPERATIONS == ARITHMETIC_OPERATIONS,
        subgroup_shuffle=operations & SHUFFLE_OPERATIONS == SHUFFLE_OPERATIONS,
        subgroup_sizes=subgroup_sizes,
        int64=bool(features.shaderInt64),
        float64=bool(features.shaderFloat64),
        short_stores=bool(shorts.storageBuffer16BitAccess),
        float16_stores=bool(shorts.storageBuffer16BitAccess),
        texture_2d=reported.maxImageDimension2D,
        texture_3d=reported.maxImageDimension3D,
        texture_layers=reported.maxImageArrayLayers,
        device_class=DEVICE_CLASSES.get(core.deviceType, "integrated"),
    )
