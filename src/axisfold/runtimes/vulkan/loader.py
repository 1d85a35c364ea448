"""Imports the `vulkan` package on systems where it does not find the loader by itself.

It tries libvulkan.so.1, vulkan-1.dll and libvulkan.dylib as it is imported, and takes no other.
"""

import importlib
import os
import sys
from typing import Any

#: Android has no versioned name, and a Mac without the SDK's links has only the versioned one.
OTHER_NAMES = ("libvulkan.so", "libvulkan.1.dylib")
#: Where Homebrew and the SDK's installer put it. macOS does not always search these.
MACOS_FOLDERS = ("/opt/homebrew/lib", "/usr/local/lib")
DECLARATIONS = "vulkan._vulkancache"


def import_package() -> None:
    """Raises `ImportError` without the package, and `OSError` without a loader."""
    try:
        importlib.import_module("vulkan")
    except OSError:
        if DECLARATIONS not in sys.modules:
            raise
        declarations: Any = sys.modules[DECLARATIONS]  # it outlives the failed import
        ffi = declarations.ffi
        declarations.ffi = _Redirected(ffi)
        try:
            package: Any = importlib.import_module("vulkan")
        finally:
            declarations.ffi = ffi
        package.ffi = package._vulkan.ffi = ffi


def other_loaders() -> list[str]:
    folders = [os.path.join(sdk, "lib")] if (sdk := os.environ.get("VULKAN_SDK")) else []
    folders += MACOS_FOLDERS if sys.platform == "darwin" else ()
    return [os.path.join(folder, name) for folder in (*folders, "") for name in OTHER_NAMES]


class _Redirected:
    """An FFI that opens one of the other loaders, whichever it is asked for."""

    def __init__(self, ffi: Any) -> None:
        self._ffi = ffi

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ffi, name)

    def dlopen(self, _: str) -> Any:
        for name in other_loaders():
            try:
                return self._ffi.dlopen(name)
            except OSError as error:
                failure = error
        raise failure
