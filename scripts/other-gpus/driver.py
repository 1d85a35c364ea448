"""Compiles SPIR-V with the only Vulkan driver: a line of JSON in, and its statistics out.

It runs in Debian's own Python, for some drivers under QEMU, so it has only the standard library.
"""

import ctypes
import json
import os
import struct
import sys
from typing import Any

COMPUTE, CAPTURE_STATISTICS = 0x20, 0x40
ALLOW_VARYING_SUBGROUP_SIZE, REQUIRE_FULL_SUBGROUPS = 1, 2
SUBGROUP_CAPABILITY = struct.pack("HHI", 17, 2, 61)  # OpCapability GroupNonUniform
VULKAN_1_1 = 1 << 22 | 1 << 12
MOST_STATISTICS = 64
_alive: list[Any] = []


def pack(layout: str, *values: Any) -> int:
    """The address of a C struct that is never freed. `layout` is in the `struct` module's terms."""
    _alive.append(ctypes.create_string_buffer(struct.pack(layout + "0P", *values)))
    return ctypes.addressof(_alive[-1])


def string(data: bytes) -> int:
    return pack(f"{len(data) + 1}s", data)


def info(kind: int, layout: str, *values: Any, then: int = 0) -> int:
    """A Vulkan struct: its sType, its pNext, and then the other fields."""
    return pack("IP" + layout, kind, then, *values)


class Device:
    def __init__(self) -> None:
        self.loader = ctypes.CDLL("libvulkan.so.1")
        self.loader.vkGetInstanceProcAddr.restype = ctypes.c_void_p
        self.instance = 0
        application = info(0, "PIPII", 0, 0, 0, 0, VULKAN_1_1)
        self.instance = self.get("CreateInstance", info(1, "IPIPIP", 0, application, 0, 0, 0, 0), 0)
        physical = self.get("EnumeratePhysicalDevices", self.instance, pack("I", 1))
        driver = info(1000196000, "520x")
        subgroups = info(1000094000, "16x", then=driver)
        properties, features = info(1000059001, "824x", then=subgroups), pack("220x")
        self.call("GetPhysicalDeviceProperties2", physical, properties, returns=None)
        self.call("GetPhysicalDeviceFeatures", physical, features, returns=None)
        self.name = ctypes.string_at(properties + 36).decode()
        self.version = ctypes.string_at(driver + 276).decode()
        self.subgroup_size = ctypes.c_uint32.from_address(subgroups + 16).value
        ctypes.memset(features, 0, 4)  # every feature but robustBufferAccess, which adds code
        queue = info(2, "IIIP", 0, 0, 1, pack("f", 1))
        extension = pack("P", string(b"VK_KHR_pipeline_executable_properties"))
        capture = info(1000269000, "I", 1)
        request = info(3, "IIPIPIPP", 0, 1, queue, 0, 0, 1, extension, features, then=capture)
        self.handle = self.get("CreateDevice", physical, request, 0)

    def call(self, name: str, *arguments: int, returns: Any = ctypes.c_int) -> None:
        address = self.loader.vkGetInstanceProcAddr(
            ctypes.c_void_p(self.instance), f"vk{name}".encode()
        )
        function = ctypes.CFUNCTYPE(returns, *[ctypes.c_void_p] * len(arguments))(address)
        if result := function(*arguments):
            raise RuntimeError(f"vk{name} returned {result}")

    def get(self, name: str, *arguments: int) -> int:
        self.call(name, *arguments, result := pack("P", 0))
        return ctypes.c_uint64.from_address(result).value

    def compile(
        self, spirv: str, workgroup_size: int, descriptors: list[list[int]], pushed_bytes: int
    ) -> int:
        code = bytes.fromhex(spirv)
        flags = 0
        if SUBGROUP_CAPABILITY in code and workgroup_size % self.subgroup_size == 0:
            flags = ALLOW_VARYING_SUBGROUP_SIZE | REQUIRE_FULL_SUBGROUPS
        slots = b"".join(struct.pack("IIIIP", *each, 1, COMPUTE, 0) for each in descriptors)
        request = info(32, "IIP", 0, len(descriptors), string(slots))
        sets = pack("P", self.get("CreateDescriptorSetLayout", self.handle, request, 0))
        pushed = pack("III", COMPUTE, 0, pushed_bytes)
        request = info(30, "IIPIP", 0, 1, sets, pushed_bytes > 0, pushed)
        layout = self.get("CreatePipelineLayout", self.handle, request, 0)
        request = info(16, "INP", 0, len(code), string(code))
        module = self.get("CreateShaderModule", self.handle, request, 0)
        stage = struct.pack("IPIIPPP", 18, 0, flags, COMPUTE, module, string(b"main"), 0)
        request = info(29, "I4x48sPPi", CAPTURE_STATISTICS, stage, layout, 0, 0)
        return self.get("CreateComputePipelines", self.handle, 0, 1, request, 0)

    def statistics(self, pipeline: int) -> dict[str, float]:
        count, blank = pack("I", MOST_STATISTICS), struct.pack("I540x", 1000269004)
        rows = string(blank * MOST_STATISTICS)
        executable = info(1000269003, "PI", pipeline, 0)
        self.call("GetPipelineExecutableStatisticsKHR", self.handle, executable, count, rows)
        table = ctypes.string_at(rows, len(blank) * ctypes.c_uint32.from_address(count).value)
        return {
            name.split(b"\0")[0].decode(): struct.unpack_from("IqQd"[kind], value)[0]
            for name, kind, value in struct.iter_unpack("16x256s256xI4x8s", table)
        }


def main() -> None:
    # Drivers print too, so the answers keep the pipe to themselves.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    device = Device()
    print(json.dumps({"name": device.name, "version": device.version}), file=answers)
    for line in sys.stdin:
        try:
            answer: object = {"statistics": device.statistics(device.compile(**json.loads(line)))}
        except RuntimeError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
