"""Calls into Vulkan's C API, with our errors.

We take the package's C declarations and constants, but not its Python wrappers: they cost several
microseconds a call, and they free nested structs that a parent still points to.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import vulkan as vk

from axisfold.errors import DeviceError, OutOfMemoryError

#: A Vulkan handle, or a cffi pointer, array or struct.
CData = Any

ffi: Any = vk.ffi
lib: Any = vk.lib
NULL: CData = ffi.NULL
WHOLE_SIZE = (1 << 64) - 1  # the package's own is -1, which cffi refuses

INSTALL_A_DRIVER = (
    "install your GPU's Vulkan driver, or a software one (`apt install mesa-vulkan-drivers`)"
)
_FREE_MEMORY = "free some arrays or use smaller ones"
_FAILURES: dict[int, tuple[type[DeviceError], str]] = {
    vk.VK_ERROR_OUT_OF_HOST_MEMORY: (OutOfMemoryError, f"host memory ran out; {_FREE_MEMORY}"),
    vk.VK_ERROR_OUT_OF_DEVICE_MEMORY: (OutOfMemoryError, f"device memory ran out; {_FREE_MEMORY}"),
    vk.VK_ERROR_TOO_MANY_OBJECTS: (OutOfMemoryError, f"too many allocations; {_FREE_MEMORY}"),
    vk.VK_ERROR_MEMORY_MAP_FAILED: (OutOfMemoryError, f"no room to map memory; {_FREE_MEMORY}"),
    vk.VK_ERROR_DEVICE_LOST: (
        DeviceError,
        "the device was lost (a driver reset, or a kernel that ran too long); restart the process",
    ),
    vk.VK_ERROR_INCOMPATIBLE_DRIVER: (DeviceError, f"no driver was found; {INSTALL_A_DRIVER}"),
    vk.VK_ERROR_INITIALIZATION_FAILED: (DeviceError, f"no driver started; {INSTALL_A_DRIVER}"),
    vk.VK_ERROR_LAYER_NOT_PRESENT: (DeviceError, "a layer is missing; check VK_INSTANCE_LAYERS"),
}


def failure(function: str, result: int) -> DeviceError:
    """The exception for a `VkResult` that is an error."""
    name = ffi.string(ffi.cast("VkResult", result))
    kind, cause = _FAILURES.get(result, (DeviceError, f"the driver returned {name}"))
    return kind(f"Vulkan failed in {function}: {cause}")


def call(function: str, *arguments: Any) -> int:
    """Call a function. Results that are not errors, such as a timeout, are returned."""
    result: int = getattr(lib, function)(*arguments) or vk.VK_SUCCESS
    if result < 0:
        raise failure(function, result)
    return result


def fetch(function: str, result_type: str, *arguments: Any) -> CData:
    """Call a function that gives its result through its last parameter."""
    result = ffi.new(f"{result_type} *")
    call(function, *arguments, result)
    return result[0]


def fetch_all(function: str, item_type: str, *arguments: Any) -> list[CData]:
    """Call a function that lists things: once for their count, and once for them."""
    count = ffi.new("uint32_t *")
    call(function, *arguments, count, NULL)
    items = ffi.new(f"{item_type}[]", count[0])
    call(function, *arguments, count, items)
    # An item of a cffi array does not keep the array alive, so each is copied out.
    return [ffi.new(f"{item_type} *", items[index])[0] for index in range(count[0])]


def create(kind: str, device: CData, /, **fields: Any) -> CData:
    """Make an object of a device: `create("Fence", device)` calls `vkCreateFence`."""
    info = struct(f"Vk{kind}CreateInfo", **fields)
    return fetch(f"vkCreate{kind}", f"Vk{kind}", device, info, NULL)


def struct(name: str, /, **fields: Any) -> CData:
    """A pointer to a new struct with its `sType` set. It keeps alive whatever it points to."""
    return _keeping(ffi.new(f"{name} *", _type_field(name) | fields), fields)


def array(item_type: str, items: Sequence[Any]) -> CData:
    """A C array of handles, or of structs given as dicts. It keeps alive whatever they point to."""
    return _keeping(ffi.new(f"{item_type}[]", items), items)


def strings(texts: Sequence[str]) -> CData:
    return array("char *", [ffi.new("char[]", text.encode()) for text in texts])


def text(characters: CData) -> str:
    return str(ffi.string(characters), errors="replace")


def _keeping(owner: CData, referents: object) -> CData:
    """cffi copies addresses but holds no references; a destructor's closure does."""
    return ffi.gc(owner, lambda _: referents)


@cache
def _type_field(name: str) -> dict[str, int]:
    """`VkSubmitInfo` has the `sType` VK_STRUCTURE_TYPE_SUBMIT_INFO, and so on."""
    if ffi.typeof(name).fields[0][0] != "sType":
        return {}
    words = re.findall(r"[A-Z][a-z]+|\d+(?:Bit)?", name.removeprefix("Vk"))
    return {"sType": getattr(lib, "_".join(["VK_STRUCTURE_TYPE", *words]).upper())}
