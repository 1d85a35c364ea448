"""Runs `opencl` bundles through PyOpenCL."""

import numpy as np

from export.manifest_host import ManifestHost, component_of

#: A buffer's offset is passed in units of so many bytes.
OFFSET_UNIT = 16


class OpenClHost(ManifestHost):
    target = "opencl"

    def __init__(self, pyopencl):
        super().__init__()
        self._cl = cl = pyopencl
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
        device = max(devices, key=lambda x: (bool(x.type & cl.device_type.GPU), x.image_support))
        self._queue = cl.CommandQueue(cl.Context([device]))

    def compile(self, text, shader):
        program = self._cl.Program(self._queue.context, text).build("-cl-std=CL1.2 -w")
        return self._cl.Kernel(program, shader["entry"])

    def create(self, resource, data):
        cl, context = self._cl, self._queue.context
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        if resource["kind"] == "buffer":
            return cl.Buffer(context, flags, hostbuf=data)
        component = component_of(resource)
        name = {"float32": "FLOAT", "float16": "HALF_FLOAT"}.get(component.name)
        name = name or f"{'UN' * (component.kind == 'u')}SIGNED_INT{8 * component.itemsize}"
        texel = cl.ImageFormat(cl.channel_order.RGBA, getattr(cl.channel_type, name))
        size = tuple(resource["size"][: 2 if resource["kind"] == "texture-2d" else 3])
        is_array = resource["kind"] == "texture-2d-array"
        return cl.create_image(context, flags, texel, size, hostbuf=data, is_array=is_array)

    def dispatch(self, program, shader, dispatch, memory, arguments):
        after = shader["arguments"]["binding"]
        program.set_arg(after, arguments)
        for slot, window, each in zip(
            shader["bindings"], dispatch["bindings"], memory, strict=True
        ):
            program.set_arg(slot["binding"], each)
            if slot["kind"] == "buffer":
                after += 1
                program.set_arg(after, np.uint32(window["offset"] // OFFSET_UNIT))
        local = shader["workgroup_size"]
        threads = np.multiply(dispatch["groups"], local).tolist()
        self._cl.enqueue_nd_range_kernel(self._queue, program, threads, local)

    def read(self, resource, memory):
        data = np.empty(resource["bytes"], np.uint8)
        texels = (
            {"origin": (0, 0, 0), "region": tuple(resource["size"])} if "size" in resource else {}
        )
        self._cl.enqueue_copy(self._queue, data, memory, **texels)
        return data.tobytes()
