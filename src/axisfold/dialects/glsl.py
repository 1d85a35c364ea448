"""GLSL, for OpenGL ES 3.1 and for Vulkan."""

import re
from collections.abc import Sequence
from dataclasses import replace

from axisfold.dialects.base import (
    C_STATEMENTS,
    COMMON,
    HALF_OPERATIONS,
    INDENT,
    SUBGROUP_OPERATIONS,
    Dialect,
    component_class,
)
from axisfold.dialects.shader import ADDRESS_BYTES, Shader
from axisfold.syntax.expressions import BOOL, F32, F64, U32, U32X4, U64
from axisfold.syntax.statements import Memory, Program
from axisfold.tensors.storage import Storage

#: Every Vulkan device takes this many bytes of push constants.
PUSH_CONSTANT_BYTES = 128

_TEXTURE_KINDS = {
    Storage.TEXTURE_2D: "2D",
    Storage.TEXTURE_3D: "3D",
    Storage.TEXTURE_ARRAY: "2DArray",
}
_COMPONENT_PREFIXES = ("", "i", "u")
_FORMAT_SUFFIXES = {"float": "f", "sint": "i", "uint": "ui", "unorm": ""}
_ES_IMAGE_FORMATS = re.compile(r"rgba\d+(f|i|ui)|rgba8|r32(f|i|ui)")
_COMPONENTS_TO_BITS = ("floatBitsToUint", "uvec4", "")
_COMPONENTS_FROM_BITS = ("uintBitsToFloat", "ivec4", "")
_EXTENSIONS = {
    "basic": ("subgroup_id", "subgroup_lane", "subgroup_count"),
    "arithmetic": ("subgroup_add", "subgroup_minimum", "subgroup_maximum"),
    "shuffle": ("subgroup_shuffle", "subgroup_read"),
}
_MULTIPLY_HIGH = """\
uint multiply_high(uint a, uint b) {
    uint high, low;
    umulExtended(a, b, high, low);
    return high;
}"""
_FROM_HALVES = """\
// The built-in is mediump, and so would be any sum of its results.
vec2 from_halves(uint word) {
    highp vec2 values = unpackHalf2x16(word);
    return values;
}"""


class Gles(Dialect):
    types = {BOOL: "bool", U32: "uint", U64: "uvec2", U32X4: "uvec4", F32: "float", F64: "double"}
    float_suffixes = {F32: "", F64: "lf"}
    builtins = {
        "local_id": "gl_LocalInvocationID.x",
        "group_x": "gl_WorkGroupID.x",
        "group_y": "gl_WorkGroupID.y",
        "group_z": "gl_WorkGroupID.z",
        "subgroup_id": "gl_SubgroupID",
        "subgroup_count": "gl_NumSubgroups",
        "subgroup_lane": "gl_SubgroupInvocationID",
    }
    expressions = {
        **COMMON,
        **SUBGROUP_OPERATIONS,
        "and.bool": "{0} && {1}",
        "or.bool": "{0} || {1}",
        "select": "mix({2}, {1}, {0})",
        "shift_right_signed": "uint(int({0}) >> {1})",
        "multiply_high": "multiply_high({all})",
        "convert_signed": "{type}(int({0}))",
        "to_bits": "floatBitsToUint({0})",
        "to_bits.f64": "unpackDouble2x32({0})",
        "from_bits": "uintBitsToFloat({0})",
        "from_bits.u64": "packDouble2x32({0})",
        "to_high_half": "packHalf2x16(vec2(0.0, {0}))",
        "from_low_half": "from_halves({0}).x",
        "from_high_half": "from_halves({0}).y",
        "atomic_add": "atomicAdd({memory}[{0}], {1})",
        "atomic_exchange": "atomicExchange({memory}[{0}], {1})",
    }
    statements = {
        **C_STATEMENTS,
        "barrier": "memoryBarrierShared(); barrier();",
        "before_broadcast": "memoryBarrierShared(); barrier();",
        "atomic_store": "{name}[{0}] = {1};",
        "publish": "atomicExchange({name}[{0}], {1});",
        "atomic_add": "atomicAdd({name}[{0}], {1});",
        "atomic_min": "atomicMin({name}[{0}], {1});",
        "atomic_max": "atomicMax({name}[{0}], {1});",
        "atomic_and": "atomicAnd({name}[{0}], {1});",
        "atomic_or": "atomicOr({name}[{0}], {1});",
    }

    def first_line(self) -> str:
        """Only a user's context, which is a desktop one, has images that ES cannot name."""
        images = (each for each in self.program.bindings if each.writable and each.component)
        is_es = all(_ES_IMAGE_FORMATS.fullmatch(_image_format(each)) for each in images)
        return "#version 310 es\n" if is_es else "#version 450\n"

    def argument_layout(self) -> str:
        return "std140, binding = 0"

    def more_extensions(self) -> list[str]:
        return []

    def buffer_block(self, memory: Memory, layout: str, array: str) -> str:
        access = "" if memory.atomic else "writeonly " if memory.writable else "readonly "
        element = "uint16_t" if memory.halves else self.type(memory.element)
        block = f"{memory.name.title()} {{ {element} {array}[]; }}"
        return f"layout(std430, {layout}) restrict {access}buffer {block};"

    def preamble(self) -> list[str]:
        return [
            *(
                f"#extension GL_KHR_shader_subgroup_{extension} : require"
                for extension, users in _EXTENSIONS.items()
                if self.used.intersection(users)
            ),
            *(f"#extension {name} : require" for name in self.more_extensions()),
            "precision highp float;",
            "precision highp int;",
            "",
            f"layout(local_size_x = {self.program.workgroup_size}) in;",
            "",
            *(self.binding(slot, memory) for slot, memory in enumerate(self.program.bindings)),
            "",
            f"layout({self.argument_layout()}) uniform Arguments {{",
            *(f"{INDENT}{type} {name};" for name, type in self.argument_fields()),
            "} args;",
            "",
            *(f"shared uint {each.name}[{each.shared_words}];" for each in self.program.shared),
            *(["", _MULTIPLY_HIGH] if "multiply_high" in self.used else []),
            *(["", _FROM_HALVES] if self.used & HALF_OPERATIONS else []),
        ]

    def binding(self, slot: int, memory: Memory) -> str:
        name = memory.name
        if memory.storage is Storage.BUFFER:
            return self.buffer_block(memory, f"binding = {slot}", name)
        prefix, kind = _COMPONENT_PREFIXES[component_class(memory)], _TEXTURE_KINDS[memory.storage]
        if memory.writable:
            format, image = _image_format(memory), f"{prefix}image{kind} {name}"
            return f"layout({format}, binding = {slot}) writeonly uniform highp {image};"
        return f"layout(binding = {slot}) uniform highp {prefix}sampler{kind} {name};"

    def entry_opening(self) -> list[str]:
        return [f"void {self.entry}() {{"]

    def fetch(self, texture: Memory, coordinates: Sequence[str]) -> str:
        texel = f"texelFetch({texture.name}, {_texel(coordinates)}, 0)"
        return f"{_COMPONENTS_TO_BITS[component_class(texture)]}({texel})"

    def store_texel(self, texture: Memory, coordinates: Sequence[str], components: str) -> str:
        value = f"{_COMPONENTS_FROM_BITS[component_class(texture)]}({components})"
        return f"imageStore({texture.name}, {_texel(coordinates)}, {value});"


class VulkanGlsl(Gles):
    statements = {
        **Gles.statements,
        "barrier": "barrier();",
        "before_broadcast": "barrier();",
        "publish": "atomicStore({name}[{0}], {1}, gl_ScopeDevice, 0, 0);",
        "store_half": "{name}[{0}] = uint16_t({1});",
    }

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.push_constants = self.argument_bytes <= PUSH_CONSTANT_BYTES

    def first_line(self) -> str:
        return "#version 450\n"

    def more_extensions(self) -> list[str]:
        needs = {
            "publish": "GL_KHR_memory_scope_semantics",
            "store_half": "GL_EXT_shader_16bit_storage",
        }
        return [extension for statement, extension in needs.items() if statement in self.used]

    def argument_layout(self) -> str:
        uniform_buffer = f"std140, binding = {len(self.program.bindings)}"
        return "push_constant" if self.push_constants else uniform_buffer


class AddressedVulkanGlsl(VulkanGlsl):
    """Buffers arrive as addresses in the push constants, where those have room for them.

    A descriptor is one more cache miss before the first load: 0.5 us a dispatch on an H200.
    """

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        buffers = [memory for memory in program.bindings if memory.storage is Storage.BUFFER]
        fits = self.argument_bytes + ADDRESS_BYTES * len(buffers) <= PUSH_CONSTANT_BYTES
        self._addressed = buffers if fits else []

    def shader(self) -> Shader:
        return replace(super().shader(), addresses=len(self._addressed))

    def more_extensions(self) -> list[str]:
        return super().more_extensions() + ["GL_EXT_buffer_reference"] * bool(self._addressed)

    def argument_fields(self) -> list[tuple[str, str]]:
        addresses = [(f"{memory.name}_address", memory.name.title()) for memory in self._addressed]
        return super().argument_fields() + addresses

    def binding(self, slot: int, memory: Memory) -> str:
        if memory not in self._addressed:
            return super().binding(slot, memory)
        block = self.buffer_block(memory, "buffer_reference, buffer_reference_align = 16", "words")
        return f"{block}\n#define {memory.name} args.{memory.name}_address.words"


def _image_format(image: Memory) -> str:
    assert image.component
    name = image.form.format_name(image.component)
    return re.sub("[a-z]+$", lambda suffix: _FORMAT_SUFFIXES[suffix[0]], name)


def _texel(coordinates: Sequence[str]) -> str:
    return f"ivec{len(coordinates)}({', '.join(coordinates)})"
