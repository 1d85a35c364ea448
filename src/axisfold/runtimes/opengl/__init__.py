"""OpenGL through ModernGL, running GLSL ES 3.1 on a headless desktop or ES context."""

from axisfold.errors import DeviceError
from axisfold.runtimes.base import Adapter

__all__ = ["find_adapters"]


def find_adapters() -> list[Adapter]:
    """The OpenGL devices, real GPUs first."""
    try:
        from axisfold.runtimes.opengl.headless import list_adapters
    except ImportError as error:
        raise DeviceError(
            f"the moderngl package could not be imported ({error}); run `pip install moderngl`"
        ) from error
    return list_adapters()
