"""OpenGL has no command buffers, so a recording is a list of calls with their arguments bound."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from axisfold.dialects.shader import Slot
from axisfold.runtimes.base import Binding, Dispatch
from axisfold.runtimes.opengl.functions import Context, Functions
from axisfold.tensors.storage import VECTOR_BYTES, Storage, round_up

GL_TEXTURE_FETCH_BARRIER_BIT = 0x8
GL_SHADER_IMAGE_ACCESS_BARRIER_BIT = 0x20
GL_SHADER_STORAGE_BARRIER_BIT = 0x2000
GL_TEXTURE0 = 0x84C0
GL_WRITE_ONLY = 0x88B9
GL_UNIFORM_BUFFER = 0x8A11
GL_UNIFORM_BUFFER_OFFSET_ALIGNMENT = 0x8A34
GL_SHADER_STORAGE_BUFFER = 0x90D2

ARGUMENTS_BINDING = 0
TEXTURE_TARGETS = {
    Storage.TEXTURE_2D: 0x0DE1,
    Storage.TEXTURE_3D: 0x806F,
    Storage.TEXTURE_ARRAY: 0x8C1A,
}
#: GL_R32F, GL_RG32F, GL_RGBA32F and their kin, by ModernGL's dtype and number of components.
IMAGE_FORMATS = {
    "f4": {1: 0x822E, 2: 0x8230, 4: 0x8814},
    "f2": {1: 0x822D, 2: 0x822F, 4: 0x881A},
    "u4": {1: 0x8236, 2: 0x823C, 4: 0x8D70},
    "u2": {1: 0x8234, 2: 0x823A, 4: 0x8D76},
    "u1": {1: 0x8232, 2: 0x8238, 4: 0x8D7C},
    "i4": {1: 0x8235, 2: 0x823B, 4: 0x8D82},
    "i2": {1: 0x8233, 2: 0x8239, 4: 0x8D88},
    "i1": {1: 0x8231, 2: 0x8237, 4: 0x8D8E},
    "f1": {1: 0x8229, 2: 0x822B, 4: 0x8058},
    "nu1": {1: 0x8229, 2: 0x822B, 4: 0x8058},
    "nu2": {1: 0x822A, 2: 0x822C, 4: 0x805B},
}

Call = Callable[[], None]


@dataclass(frozen=True, eq=False)
class Program:
    native: Any
    slots: tuple[Slot, ...]


@dataclass(frozen=True, eq=False)
class Recording:
    calls: tuple[Call, ...]
    arguments: bytes  # the contents of its uniform buffer

    def issue(self) -> None:
        for call in self.calls:
            call()


class Recorder:
    def __init__(self, context: Context, gl: Functions) -> None:
        self._context = context
        self._gl = gl
        self._alignment = gl.integer(GL_UNIFORM_BUFFER_OFFSET_ALIGNMENT)
        # Equal arguments share a buffer, which then stays in the cache.
        self._uniforms: dict[bytes, Any] = {}
        self._users = Counter[bytes]()

    def record(self, dispatches: Sequence[Dispatch]) -> Recording:
        gl = self._gl
        blocks = dict.fromkeys(dispatch.arguments for dispatch in dispatches)
        stride = round_up(max(map(len, blocks), default=VECTOR_BYTES), self._alignment)
        offsets = {block: number * stride for number, block in enumerate(blocks)}
        packed = b"".join(block.ljust(stride, b"\0") for block in blocks) or bytes(stride)
        uniforms = self._uniforms.get(packed)
        if uniforms is None:
            with gl.checking("store a kernel's arguments"):
                uniforms = self._context.buffer(packed)
        bind_arguments = partial(gl.bind_buffer_range, GL_UNIFORM_BUFFER, ARGUMENTS_BINDING)
        calls: list[Call] = []
        bound = None
        for program, bindings, arguments, groups in dispatches:
            if program is not bound:
                calls.append(partial(gl.use_program, program.native.glo))
                bound = program
            for unit, (slot, binding) in enumerate(zip(program.slots, bindings, strict=True)):
                calls += self._bind(unit, slot, binding)
            calls += [
                partial(bind_arguments, uniforms.glo, offsets[arguments], len(arguments)),
                partial(gl.memory_barrier, _barrier_bits(program.slots)),
                partial(gl.dispatch_compute, *groups),
            ]
        self._uniforms[packed] = uniforms
        self._users[packed] += 1
        return Recording(tuple(calls), packed)

    def release(self, recording: Recording) -> None:
        self._users[recording.arguments] -= 1
        if not self._users[recording.arguments]:
            del self._users[recording.arguments]
            self._uniforms.pop(recording.arguments).release()

    def _bind(self, unit: int, slot: Slot, binding: Binding) -> Iterator[Call]:
        """Binds by number and never by name, so a slot that was optimised out does no harm."""
        gl = self._gl
        native = binding.resource.native
        if slot.storage is Storage.BUFFER:
            span = (binding.offset, binding.size or native.size - binding.offset)
            yield partial(gl.bind_buffer_range, GL_SHADER_STORAGE_BUFFER, unit, native.glo, *span)
        elif slot.writable:
            layered = slot.storage is not Storage.TEXTURE_2D
            access = (GL_WRITE_ONLY, IMAGE_FORMATS[native.dtype][native.components])
            yield partial(gl.bind_image_texture, unit, native.glo, 0, layered, 0, *access)
        else:
            yield partial(gl.active_texture, GL_TEXTURE0 + unit)
            yield partial(gl.bind_texture, TEXTURE_TARGETS[slot.storage], native.glo)


def _barrier_bits(slots: Sequence[Slot]) -> int:
    """A barrier names the ways in which memory is about to be used, not how it was written."""
    bits = 0
    for slot in slots:
        if slot.storage is Storage.BUFFER:
            bits |= GL_SHADER_STORAGE_BARRIER_BIT
        elif slot.writable:
            bits |= GL_SHADER_IMAGE_ACCESS_BARRIER_BIT
        else:
            bits |= GL_TEXTURE_FETCH_BARRIER_BIT
    return bits
