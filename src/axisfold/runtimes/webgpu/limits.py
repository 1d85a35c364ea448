"""What a wgpu adapter or device can do."""

from collections.abc import Mapping, Set
from typing import Any

from axisfold.planning.device.limits import DeviceClass, Limits
from axisfold.tensors.storage import VECTOR_BYTES

#: wgpu reports no subgroup sizes, but these vendors' hardware has only these. By PCI vendor id.
SUBGROUP_SIZES = {
    0x10DE: (32, 32),  # NVIDIA
    0x1002: (32, 64),  # AMD
    0x8086: (8, 32),  # Intel
}
SOFTWARE_NAMES = ("llvmpipe", "swiftshader", "microsoft basic render")
#: Shaders and some drivers hold a byte offset within a binding in a signed 32-bit integer.
LARGEST_BINDING = 1 << 31


def wanted_features(offered: Set[str]) -> list[str]:
    wanted = {"subgroup", "timestamp-query", "shader-int64", "shader-f16"}
    if "shader-int64" in offered:  # the only way to reach the bits of a float64
        wanted.add("shader-f64")
    return sorted(wanted.intersection(offered))


def read_limits(info: Mapping[str, Any], features: Set[str], limits: Mapping[str, int]) -> Limits:
    buffer_bytes = limits["max-buffer-size"] // VECTOR_BYTES * VECTOR_BYTES
    binding_bytes = min(limits["max-storage-buffer-binding-size"], buffer_bytes, LARGEST_BINDING)
    return Limits(
        workgroup_size=min(
            limits["max-compute-invocations-per-workgroup"], limits["max-compute-workgroup-size-x"]
        ),
        groups_per_dimension=limits["max-compute-workgroups-per-dimension"],
        binding_bytes=binding_bytes // VECTOR_BYTES * VECTOR_BYTES,
        buffer_bytes=buffer_bytes,
        shared_bytes=limits["max-compute-workgroup-storage-size"],
        offset_alignment=max(limits["min-storage-buffer-offset-alignment"], VECTOR_BYTES),
        storage_buffers=limits["max-storage-buffers-per-shader-stage"],
        subgroup_arithmetic="subgroup" in features,
        subgroup_shuffle="subgroup" in features,
        subgroup_sizes=SUBGROUP_SIZES.get(info["vendor_id"], Limits.subgroup_sizes),
        int64="shader-int64" in features,
        float64="shader-f64" in features and "shader-int64" in features,
        float16_stores="shader-f16" in features,
        texture_2d=limits["max-texture-dimension-2d"],
        texture_3d=limits["max-texture-dimension-3d"],
        texture_layers=limits["max-texture-array-layers"],
        device_class=_device_class(info),
    )


def _device_class(info: Mapping[str, Any]) -> DeviceClass:
    name = info["device"].lower()
    if info["adapter_type"] == "CPU" or any(word in name for word in SOFTWARE_NAMES):
        return "software"
    return "discrete" if info["adapter_type"] == "DiscreteGPU" else "integrated"
