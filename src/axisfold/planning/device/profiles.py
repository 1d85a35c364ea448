"""Named sets of limits, for planning without a device and for testing on another."""

import re
from dataclasses import fields, replace
from numbers import Integral
from typing import Any

from axisfold.errors import InvalidValueError
from axisfold.planning.device.limits import KIB, MIB, Limits
from axisfold.tensors.flags import as_flag

#: What each specification guarantees.
_GLES = Limits(device_class="unknown")
_WEBGPU = replace(
    _GLES,
    workgroup_size=256,
    buffer_bytes=256 * MIB,
    storage_buffers=8,
    texture_2d=8192,
    texture_3d=2048,
)
_VULKAN = replace(_GLES, buffer_bytes=1024 * MIB, texture_2d=4096)
_PHONE = replace(_VULKAN, device_class="mobile")

#: The phones' workgroup sizes are the caps that LiteRT's GPU delegate uses for reductions. None
#: has been timed on that hardware.
PROFILES = {
    "webgpu-baseline": _WEBGPU,
    "vulkan-baseline": _VULKAN,
    "gles-baseline": _GLES,
    "adreno": replace(
        _PHONE, workgroup_size=256, texture_2d=16384, texture_3d=2048, texture_layers=2048
    ),
    "adreno-3xx": replace(_PHONE, workgroup_size=128, shared_bytes=8 * KIB),
    "mali": replace(_PHONE, workgroup_size=64, texture_2d=8192, texture_3d=2048),
    "mali-t": replace(_PHONE, workgroup_size=32),
    "powervr": replace(_PHONE, workgroup_size=32),
    "apple": replace(_WEBGPU, device_class="mobile", subgroup_shuffle=True, subgroup_sizes=(4, 64)),
}
#: The first that is found in a device's name wins. Mesa calls an Adreno 740 "FD740". A Raspberry
#: Pi's VideoCore ("V3D") has no profile of its own, and takes that of the smallest GPUs.
_DETECTION = (
    (r"adreno(\W|tm)*3\d\d|^fd3\d\d", "adreno-3xx"),
    (r"adreno|^fd(\d{3}|a\d\d\b)|turnip|freedreno", "adreno"),
    (r"mali[- ]t[678]", "mali-t"),
    (r"mali|immortalis|panfrost|panvk", "mali"),
    (r"powervr|\bv3dv?\b|videocore", "powervr"),
    (r"apple (a\d|gpu|m\d[^,]*\(g\d\d)|honeykrisp", "apple"),
)
#: What some devices have, and no profile or exported shader counts on.
NOT_PROMISED: dict[str, Any] = dict.fromkeys(
    ("ieee_builtins", "short_stores", "float16_stores"), False
)
_SWITCHES = {
    "subgroups": ("subgroup_arithmetic", "subgroup_shuffle"),
    "int64": ("int64",),
    "float64": ("float64",),
}


def profile_limits(name: object) -> Limits:
    if isinstance(name, str) and name in PROFILES:
        return PROFILES[name]
    raise InvalidValueError(f"unknown profile {name!r}; use one of {', '.join(PROFILES)}")


def with_detected_profile(limits: Limits, description: str) -> tuple[Limits, str | None]:
    """A phone's driver reports what it can hold; its profile adds what runs well on it."""
    for pattern, name in _DETECTION:
        if re.search(pattern, description, re.IGNORECASE):
            size = min(limits.workgroup_size, PROFILES[name].workgroup_size)
            return replace(limits, workgroup_size=size, device_class="mobile", **NOT_PROMISED), name
    # No API promises this. It holds on an H100 under all four, and the tests check it.
    is_ieee = description.startswith("NVIDIA")
    # WGSL makes a float16 only by a conversion, which others may do otherwise.
    converts = limits.short_stores or is_ieee or limits.device_class == "software"
    return replace(
        limits, ieee_builtins=is_ieee, float16_stores=limits.float16_stores and converts
    ), None


def lowered(limits: Limits, profile: str | None, wanted: dict[str, Any]) -> Limits:
    """`limits`, with nothing above the profile or the wanted values. No limit is ever raised."""
    changes: dict[str, Any] = {}
    if profile is not None:
        other = profile_limits(profile)
        pairs = {f.name: (getattr(limits, f.name), getattr(other, f.name)) for f in fields(Limits)}
        changes = {name: min(pair) for name, pair in pairs.items()} | {
            "offset_alignment": max(pairs["offset_alignment"]),
            "subgroup_sizes": limits.subgroup_sizes,
            "device_class": other.device_class,
        }
    limits = replace(limits, **changes)
    for name, value in wanted.items():
        if value is None:
            continue
        if name in _SWITCHES:
            changes |= {
                each: getattr(limits, each) and as_flag(name, value) for each in _SWITCHES[name]
            }
            continue
        least = 0 if name == "shared_bytes" else 1
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise InvalidValueError(f"{name} must be an integer of {least} or more, not {value!r}")
        changes[name] = min(getattr(limits, name), int(value))
    return replace(limits, **changes)
