"""Finds and opens OpenCL's devices."""

from collections.abc import Callable
from functools import partial

import pyopencl as cl

from axisfold.errors import DeviceError
from axisfold.runtimes.base import Adapter
from axisfold.runtimes.opencl.failures import translating_errors
from axisfold.runtimes.opencl.limits import read_limits
from axisfold.runtimes.opencl.runtime import OpenClRuntime
from axisfold.runtimes.skipping import skipping

ADVICE = "install your GPU's OpenCL driver, or one for the CPU: pip install 'axisfold[cpu]'"


def find_adapters() -> list[Adapter]:
    try:
        platforms = cl.get_platforms()
    except cl.Error as error:
        raise DeviceError(f"no OpenCL driver is installed ({error}); {ADVICE}") from error
    adapters: list[Adapter] = []
    for platform_number, platform in enumerate(platforms):
        with skipping(f"OpenCL's platform {platform_number}"):
            for number, device in enumerate(platform.get_devices()):
                with skipping(f"device {number} of {platform.name}"):
                    if _is_usable(device):
                        adapters.append(describe_device(device, partial(_open, device)))
    if not adapters:
        raise DeviceError(f"the OpenCL drivers have no device that can compile kernels; {ADVICE}")
    return sorted(adapters, key=lambda each: each.limits.preference)


def _is_usable(device: cl.Device) -> bool:
    too_old = device.version.startswith(("OpenCL 1.0", "OpenCL 1.1"))
    return bool(device.available and device.compiler_available and not too_old)


def describe_device(device: cl.Device, open: Callable[[], OpenClRuntime]) -> Adapter:
    platform = device.platform
    return Adapter(
        description=f"{device.name.strip()}, {platform.name} {device.driver_version}",
        driver=f"{platform.version}, {device.driver_version}",
        limits=read_limits(device),
        open=open,
    )


@translating_errors
def _open(device: cl.Device) -> OpenClRuntime:
    return OpenClRuntime(cl.CommandQueue(cl.Context([device])))
