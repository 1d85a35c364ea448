"""What an OpenCL device can do."""

import pyopencl as cl

from axisfold.planning.device.limits import DeviceClass, Limits
from axisfold.tensors.storage import VECTOR_BYTES

#: OpenCL limits only the total size of a kernel's parameters, and this many always fit.
STORAGE_BUFFERS = 16
#: Kernels are told where a binding starts in one word, which counts vectors.
MOST_VECTORS = 1 << 32


def read_limits(device: cl.Device) -> Limits:
    """The grid keeps its default limit: OpenCL reports none, but NVIDIA's y and z have that one."""
    extensions = device.extensions.split()
    buffer_bytes = min(device.max_mem_alloc_size // VECTOR_BYTES, MOST_VECTORS) * VECTOR_BYTES
    has_images = bool(device.image_support)
    writes_3d = has_images and "cl_khr_3d_image_writes" in extensions
    return Limits(
        workgroup_size=min(device.max_work_group_size, device.max_work_item_sizes[0]),
        binding_bytes=buffer_bytes,
        buffer_bytes=buffer_bytes,
        shared_bytes=device.local_mem_size,
        offset_alignment=max(device.mem_base_addr_align // 8, VECTOR_BYTES),  # reported in bits
        storage_buffers=STORAGE_BUFFERS,
        int64=device.profile == "FULL_PROFILE" or "cles_khr_int64" in extensions,
        float64="cl_khr_fp64" in extensions,
        short_stores=True,
        float16_stores=True,
        texture_2d=min(device.image2d_max_width, device.image2d_max_height) if has_images else 0,
        texture_3d=_largest_cube(device) if writes_3d else 0,
        texture_layers=device.image_max_array_size if has_images else 0,
        device_class=_device_class(device),
    )


def _largest_cube(device: cl.Device) -> int:
    return int(min(device.image3d_max_width, device.image3d_max_height, device.image3d_max_depth))


def _device_class(device: cl.Device) -> DeviceClass:
    if device.type & cl.device_type.CPU:
        # A simulator, such as Oclgrind, claims to be every type of device at once.
        return "software" if device.type & cl.device_type.GPU else "cpu"
    return "integrated" if _shares_host_memory(device) else "discrete"


def _shares_host_memory(device: cl.Device) -> bool:
    try:
        return bool(device.host_unified_memory)
    except cl.Error:  # the query is deprecated since OpenCL 2.0
        return False
