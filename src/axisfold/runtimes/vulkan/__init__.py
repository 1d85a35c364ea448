"""Native Vulkan 1.1 and later, through the `vulkan` package."""

from functools import partial

from axisfold.errors import DeviceError
from axisfold.runtimes.base import Adapter
from axisfold.runtimes.spirv import find_compiler
from axisfold.runtimes.vulkan.loader import import_package

__all__ = ["find_adapters"]


def find_adapters() -> list[Adapter]:
    """The Vulkan devices, real GPUs first."""
    try:
        import_package()
        from axisfold.runtimes.vulkan.hardware import find_hardware
        from axisfold.runtimes.vulkan.runtime import VulkanRuntime
    except ImportError as error:
        raise DeviceError(
            f"the vulkan package could not be imported ({error}); run `pip install vulkan`"
        ) from error
    except OSError as error:  # the package opens the loader as it is imported
        raise DeviceError(
            "the Vulkan loader is missing; install it (`apt install libvulkan1`, "
            "`brew install vulkan-loader molten-vk`) and your GPU's driver"
        ) from error
    find_compiler()
    return [
        Adapter(found.description, found.driver, found.limits, partial(VulkanRuntime, found))
        for found in find_hardware()
    ]
