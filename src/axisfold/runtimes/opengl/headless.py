"""Finds the OpenGL devices, and makes windowless contexts on them off the caller's thread."""

import atexit
import os
import sys
from functools import partial
from typing import Any

import moderngl

from axisfold.errors import DeviceError
from axisfold.runtimes.base import Adapter, Runtime
from axisfold.runtimes.mesa import quiet_mesa
from axisfold.runtimes.opengl.capabilities import ES_VERSION, takes_es_shaders
from axisfold.runtimes.opengl.egl import Egl, EsContext
from axisfold.runtimes.opengl.functions import Context
from axisfold.runtimes.opengl.owner import OwnerThread, ThreadedRuntime
from axisfold.runtimes.opengl.runtime import ContextRuntime
from axisfold.runtimes.skipping import skipping

#: Some drivers give exactly the version that is asked for. Compute shaders came with 4.3.
VERSIONS = (450, 430)
USES_EGL = sys.platform in ("linux", "android")
#: Named in full, which spares the binding a search by `ldconfig` for each context.
EGL_SETTINGS = {"backend": "egl", "libegl": "libEGL.so.1", "libgl": "libGL.so.1"}

ADVICE = {
    "linux": "install your GPU's driver and EGL, or a software driver "
    "(`apt install libegl1 libgl1 libegl-mesa0 libgl1-mesa-dri`)",
    "darwin": "macOS has no compute shaders in OpenGL, so use the webgpu device",
}.get(sys.platform, "install your GPU's latest driver")


def list_adapters() -> list[Adapter]:
    adapters: list[Adapter] = []
    for index in _device_indices():
        with skipping(f"OpenGL's device {index}"):
            adapters.append(_probe(index))
    if not adapters:
        raise DeviceError(f"no device has OpenGL 4.3 or OpenGL ES 3.1; {ADVICE}")
    return sorted(adapters, key=lambda adapter: adapter.limits.preference)


def _device_indices() -> list[int]:
    if not USES_EGL:
        return [0]
    # The binding lets this variable override every index that we ask for.
    if chosen := os.environ.get("GLCONTEXT_DEVICE_INDEX"):
        if not chosen.strip().isdecimal():
            raise DeviceError(f"GLCONTEXT_DEVICE_INDEX must be a number, not {chosen!r}")
        return [int(chosen)]
    try:
        with quiet_mesa():
            return list(range(len(Egl().devices())))
    except DeviceError as error:
        raise DeviceError(f"{error}; {ADVICE}") from error


class HeadlessContext:
    """A context of our own, and the thread on which it is current."""

    def __init__(self, device_index: int) -> None:
        self.owner = OwnerThread()
        self._context: Context = None
        try:
            with quiet_mesa():
                self._context = self.owner.call(_create_context, device_index)
            self.runtime = self.owner.call(ContextRuntime, self._context)
            self.info: dict[str, Any] = self.owner.call(lambda: self._context.info)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.owner.stop(self._destroy)

    def _destroy(self) -> None:
        if self._context is not None:
            _destroy(self._context)


def _probe(device_index: int) -> Adapter:
    headless = HeadlessContext(device_index)
    headless.close()
    renderer = headless.info["GL_RENDERER"]
    driver = f"OpenGL {headless.info['GL_VERSION'].removeprefix('OpenGL ')}"
    limits = headless.runtime.limits
    return Adapter(f"{renderer}, {driver}", driver, limits, partial(_open, device_index))


def _open(device_index: int) -> Runtime:
    headless = HeadlessContext(device_index)
    atexit.register(headless.close)  # before the driver unloads, which a busy one does not survive
    return ThreadedRuntime(headless.owner, headless.runtime)


def _create_context(device_index: int) -> Context:
    # ModernGL makes each new context the one that `moderngl.get_context()` gives the user.
    users_context = moderngl._store.default_context
    try:
        return _desktop_context(device_index)
    except DeviceError as desktop_failure:
        if not USES_EGL:
            raise
        try:
            embedded = EsContext(device_index)
        except DeviceError as error:
            raise DeviceError(f"{desktop_failure}; no OpenGL ES 3.1: {error}") from error
        return moderngl.create_context(ES_VERSION, standalone=True, context=embedded)
    finally:
        moderngl._store.default_context = users_context


def _desktop_context(device_index: int) -> Context:
    settings = {**EGL_SETTINGS, "device_index": device_index} if USES_EGL else {}
    for version in VERSIONS:
        try:
            context = moderngl.create_context(version, standalone=True, **settings)
        except Exception as error:  # the binding raises no narrower class
            failure = str(error)
            continue
        if takes_es_shaders(context):
            return context
        failure = "the driver cannot run GLSL ES 3.1"
        _destroy(context)
    raise DeviceError(f"no OpenGL 4.3: {failure}")


def _destroy(context: Context) -> None:
    context.finish()
    context.__exit__(None, None, None)  # one that is current is not destroyed
    context.release()
