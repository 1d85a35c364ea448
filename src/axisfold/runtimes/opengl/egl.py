"""A windowless OpenGL ES context, for ModernGL, whose own helper makes only desktop ones."""

import ctypes
from ctypes import c_char_p, c_int, c_uint, c_void_p
from typing import Any

from axisfold.errors import DeviceError

#: Linux's name, then Android's.
LIBRARY_NAMES = ("libEGL.so.1", "libEGL.so")
MOST_DEVICES = 32

EGL_SURFACE_TYPE = 0x3033
EGL_NONE = 0x3038
EGL_RENDERABLE_TYPE = 0x3040
EGL_EXTENSIONS = 0x3055
EGL_CONTEXT_MAJOR_VERSION = 0x3098
EGL_OPENGL_ES_API = 0x30A0
EGL_CONTEXT_MINOR_VERSION = 0x30FB
EGL_PLATFORM_DEVICE = 0x313F
EGL_OPENGL_ES3_BIT = 0x40

#: The result's type, then those of the parameters.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "BindAPI": (c_uint, c_uint),
    "ChooseConfig": (c_uint, c_void_p, c_void_p, c_void_p, c_int, c_void_p),
    "CreateContext": (c_void_p, *[c_void_p] * 4),
    "DestroyContext": (c_uint, c_void_p, c_void_p),
    "GetDisplay": (c_void_p, c_void_p),
    "GetError": (c_int,),
    "GetPlatformDisplayEXT": (c_void_p, c_uint, c_void_p, c_void_p),
    "Initialize": (c_uint, *[c_void_p] * 3),
    "MakeCurrent": (c_uint, *[c_void_p] * 4),
    "QueryDevicesEXT": (c_uint, c_int, c_void_p, c_void_p),
    "QueryString": (c_char_p, c_void_p, c_int),
}


class Egl:
    def __init__(self) -> None:
        for name in LIBRARY_NAMES:
            try:
                self._library = ctypes.CDLL(name)
                break
            except OSError:
                continue
        else:
            raise DeviceError(f"{LIBRARY_NAMES[0]} could not be loaded")
        self._library.eglGetProcAddress.restype = c_void_p

    def address_of(self, name: str) -> int:
        return int(self._library.eglGetProcAddress(name.encode()) or 0)

    def call(self, name: str, *arguments: Any) -> Any:
        """Call a function, named without the `egl`."""
        prototype = ctypes.CFUNCTYPE(*SIGNATURES[name])
        if hasattr(self._library, f"egl{name}"):
            return prototype((f"egl{name}", self._library))(*arguments)
        if address := self.address_of(f"egl{name}"):
            return prototype(address)(*arguments)
        raise DeviceError(f"EGL lacks egl{name}")

    def require(self, name: str, *arguments: Any) -> Any:
        if result := self.call(name, *arguments):
            return result
        raise DeviceError(f"egl{name} failed with error {self.call('GetError'):#x}")

    def devices(self) -> list[int | None]:
        """Where EGL cannot list them, None stands for the default display's."""
        extensions = self.call("QueryString", None, EGL_EXTENSIONS) or b""
        if b"EGL_EXT_platform_device" not in extensions.split():
            return [None]
        found, count = (c_void_p * MOST_DEVICES)(), c_int()
        self.require("QueryDevicesEXT", len(found), found, ctypes.byref(count))
        return list(found[: count.value])


class EsContext:
    """OpenGL ES 3.1 or later, current on the thread that made it. ModernGL calls its methods."""

    def __init__(self, device_index: int) -> None:
        self._egl = egl = Egl()
        devices = egl.devices()
        if not 0 <= device_index < len(devices):
            raise DeviceError(f"EGL has no device {device_index}")
        if device := devices[device_index]:
            self._display = egl.require("GetPlatformDisplayEXT", EGL_PLATFORM_DEVICE, device, None)
        else:
            self._display = egl.require("GetDisplay", None)
        egl.require("Initialize", self._display, None, None)
        egl.require("BindAPI", EGL_OPENGL_ES_API)
        wanted = _attributes(EGL_SURFACE_TYPE, 0, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT)
        config, count = c_void_p(), c_int()
        egl.require(
            "ChooseConfig", self._display, wanted, ctypes.byref(config), 1, ctypes.byref(count)
        )
        if not count.value:
            raise DeviceError("the driver has no configuration for OpenGL ES 3")
        version = _attributes(EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1)
        self._handle = egl.require("CreateContext", self._display, config, None, version)
        try:
            self.__enter__()
        except DeviceError:
            self.release()
            raise

    def load_opengl_function(self, name: str) -> int:
        return self._egl.address_of(name)

    def __enter__(self) -> None:
        self._egl.require("MakeCurrent", self._display, None, None, self._handle)

    def __exit__(self, *_: object) -> None:
        self._egl.call("MakeCurrent", self._display, None, None, None)

    def release(self) -> None:
        """The display stays initialized: the whole process shares it."""
        self._egl.call("DestroyContext", self._display, self._handle)


def _attributes(*pairs: int) -> Any:
    return (c_int * (len(pairs) + 1))(*pairs, EGL_NONE)
