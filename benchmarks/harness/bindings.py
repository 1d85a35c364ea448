"""Each Python binding used bare: a kernel that writes one word, and its own upload."""

import sys
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from axisfold.dialects.shader import Shader, Slot
from axisfold.runtimes import base
from axisfold.tensors.storage import Storage

WORD_BUFFER_BYTES = 16


class Binding(Protocol):
    """Made with the size of the upload. It imports its package only then."""

    description: str

    def call(self) -> None: ...

    def read(self) -> object: ...

    def upload(self, data: NDArray[np.uint8]) -> None: ...

    def wait(self) -> None: ...


class PyOpenCl:
    def __init__(self, nbytes: int) -> None:
        import pyopencl as cl

        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
        device = max(devices, key=lambda device: bool(device.type & cl.device_type.GPU))
        self.description = f"PyOpenCL: {device.name}"
        context = cl.Context([device])
        self.copy, self.queue = cl.enqueue_copy, cl.CommandQueue(context)
        source = "kernel void touch(global uint *word) { *word = 1; }"
        self.kernel = cl.Kernel(cl.Program(context, source).build(), "touch")
        self.word = cl.Buffer(context, cl.mem_flags.READ_WRITE, WORD_BUFFER_BYTES)
        self.large = cl.Buffer(context, cl.mem_flags.READ_WRITE, nbytes)

    def call(self) -> None:
        self.kernel(self.queue, (1,), (1,), self.word)

    def read(self) -> object:
        return self.copy(self.queue, np.empty(WORD_BUFFER_BYTES, np.uint8), self.word)

    def upload(self, data: NDArray[np.uint8]) -> None:
        self.copy(self.queue, self.large, data)

    def wait(self) -> None:
        self.queue.finish()


class Wgpu:
    def __init__(self, nbytes: int) -> None:
        import wgpu
        from wgpu.backends.wgpu_native.extras import set_instance_extras

        set_instance_extras(backends=["Primary"])
        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        self.description = f"wgpu: {adapter.info['device']}"
        self.device = device = adapter.request_device_sync()
        usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
        self.word = device.create_buffer(size=WORD_BUFFER_BYTES, usage=usage)
        self.large = device.create_buffer(size=nbytes, usage=usage)
        module = device.create_shader_module(
            code="@group(0) @binding(0) var<storage, read_write> word: u32;"
            "@compute @workgroup_size(1) fn main() { word = 1u; }"
        )
        self.pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
        self.group = device.create_bind_group(
            layout=self.pipeline.get_bind_group_layout(0),
            entries=[{"binding": 0, "resource": self.word}],
        )

    def call(self) -> None:
        encoder = self.device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(self.pipeline)
        compute.set_bind_group(0, self.group)
        compute.dispatch_workgroups(1)
        compute.end()
        self.device.queue.submit([encoder.finish()])

    def read(self) -> object:
        return self.device.queue.read_buffer(self.word)

    def upload(self, data: NDArray[np.uint8]) -> None:
        self.device.queue.write_buffer(self.large, 0, data)

    def wait(self) -> None:
        self.read()


class ModernGl:
    def __init__(self, nbytes: int) -> None:
        import moderngl

        settings: dict[str, Any] = {"backend": "egl"} if sys.platform == "linux" else {}
        self.context = moderngl.create_context(require=430, standalone=True, **settings)
        self.description = f"ModernGL: {self.context.info['GL_RENDERER']}"
        self.shader = self.context.compute_shader(glsl_touching_a_word("#version 430"))
        self.word = self.context.buffer(reserve=WORD_BUFFER_BYTES)
        self.large = self.context.buffer(reserve=nbytes)

    def call(self) -> None:
        self.word.bind_to_storage_buffer(0)
        self.shader.run(1)
        self.context.memory_barrier()

    def read(self) -> object:
        return self.word.read()

    def upload(self, data: NDArray[np.uint8]) -> None:
        self.large.write(data)

    def wait(self) -> None:
        self.context.finish()


class Vulkan:
    """The `vulkan` package is C's API, so axisfold's runtime sets it up.

    A call is then one submission of one dispatch. The binding has no upload of its
    own; the least that any takes is the host's copy into mapped memory, which stands in for it.
    """

    def __init__(self, nbytes: int) -> None:
        from axisfold.runtimes.vulkan import find_adapters

        adapter = find_adapters()[0]
        self.description = f"one submission: {adapter.description}"
        self.runtime = runtime = adapter.open()
        slots = (Slot("word", Storage.BUFFER, writable=True),)
        text = glsl_touching_a_word("#version 450")
        program = runtime.compile(Shader(text, "main", 1, slots, WORD_BUFFER_BYTES, True))
        self.word = runtime.allocate(WORD_BUFFER_BYTES)
        bindings = (base.Binding(self.word, 0, WORD_BUFFER_BYTES),)
        dispatch = base.Dispatch(program, bindings, bytes(WORD_BUFFER_BYTES), (1, 1, 1))
        self.recordings = [runtime.record([dispatch])]
        self.large = np.empty(nbytes, np.uint8)

    def call(self) -> None:
        self.runtime.submit(self.recordings)

    def read(self) -> None:
        self.runtime.read(self.word, np.empty(WORD_BUFFER_BYTES, np.uint8))

    def upload(self, data: NDArray[np.uint8]) -> None:
        self.large[:] = data

    def wait(self) -> None:
        self.runtime.synchronize()


def glsl_touching_a_word(version: str) -> str:
    return f"""{version}
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Word {{ uint word; }};
void main() {{ word = 1u; }}
"""


BINDINGS = {"vulkan": Vulkan, "webgpu": Wgpu, "opencl": PyOpenCl, "opengl": ModernGl}
