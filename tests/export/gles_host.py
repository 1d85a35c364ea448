"""Runs `gles` bundles through ModernGL, in a context whose driver compiles GLSL ES 3.1."""

from export.manifest_host import ManifestHost, component_of


class GlesHost(ManifestHost):
    target = "gles"

    def __init__(self, moderngl):
        super().__init__()
        self._nearest = (moderngl.NEAREST, moderngl.NEAREST)
        self._context = moderngl.create_context(430, standalone=True, backend="egl")

    def close(self):
        self._context.__exit__(None, None, None)  # one that is current is not destroyed
        self._context.release()

    def compile(self, text, shader):
        return self._context.compute_shader(text)

    def create(self, resource, data):
        if resource["kind"] == "buffer":
            return self._context.buffer(data)
        make, size = {
            "texture-2d": (self._context.texture, resource["size"][:2]),
            "texture-3d": (self._context.texture3d, resource["size"]),
            "texture-2d-array": (self._context.texture_array, resource["size"]),
        }[resource["kind"]]
        texture = make(tuple(size), 4, data, dtype=component_of(resource).str[1:])
        texture.filter = self._nearest
        return texture

    def dispatch(self, program, shader, dispatch, memory, arguments):
        for slot, window, each in zip(
            shader["bindings"], dispatch["bindings"], memory, strict=True
        ):
            if slot["kind"] == "buffer":
                each.bind_to_storage_buffer(slot["binding"], window["offset"], window["bytes"])
            elif slot["access"] == "write":
                each.bind_to_image(slot["binding"], read=False, write=True)
            else:
                each.use(slot["binding"])
        uniforms = self._context.buffer(arguments)
        uniforms.bind_to_uniform_block(shader["arguments"]["binding"])
        program.run(*dispatch["groups"])
        self._context.memory_barrier()
        uniforms.release()
        assert self._context.error == "GL_NO_ERROR"

    def read(self, resource, memory):
        return memory.read()
