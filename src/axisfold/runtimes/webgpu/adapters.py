"""Finds and opens wgpu's devices."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import wgpu
from wgpu.backends.wgpu_native import gpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from axisfold.errors import DeviceError
from axisfold.runtimes.base import Adapter
from axisfold.runtimes.mesa import quiet_mesa
from axisfold.runtimes.skipping import skipping
from axisfold.runtimes.webgpu.failures import Guard
from axisfold.runtimes.webgpu.limits import read_limits, wanted_features
from axisfold.runtimes.webgpu.runtime import WebGpuRuntime


def find_adapters() -> list[Adapter]:
    with Guard(), quiet_mesa():
        # Probing wgpu's GL backend would break the caller's current GL context.
        with suppress(RuntimeError):  # the instance exists already
            set_instance_extras(backends=["Primary"])
        found = gpu.enumerate_adapters_sync()
    adapters: list[Adapter] = []
    for number, each in enumerate(found):
        with skipping(f"wgpu's adapter {number}"):
            if "OpenGL" not in each.info["backend_type"]:
                adapters.append(_describe(each))
    if not adapters:
        raise DeviceError(
            "wgpu found no Vulkan, Metal or Direct3D 12 device; install your GPU's driver, or a "
            "software one (on Debian and Ubuntu: apt install mesa-vulkan-drivers)"
        )
    return sorted(adapters, key=lambda each: each.limits.preference)


def driver_names(info: Mapping[str, Any]) -> tuple[str, str]:
    """An `Adapter`'s description and driver."""
    driver = f"{info['backend_type']} {info['description']}".strip()
    return f"{info['device']}, {driver}", f"{driver}, wgpu {wgpu.__version__}"


def _describe(adapter: wgpu.GPUAdapter) -> Adapter:
    limits = read_limits(adapter.info, adapter.features, adapter.limits)
    return Adapter(*driver_names(adapter.info), limits, partial(_open, adapter))


def _open(adapter: wgpu.GPUAdapter) -> WebGpuRuntime:
    with Guard():
        device = adapter.request_device_sync(
            required_features=wanted_features(adapter.features), required_limits=adapter.limits
        )
    return WebGpuRuntime(device)
