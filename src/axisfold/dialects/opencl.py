"""OpenCL C 1.2."""

from collections.abc import Sequence

from axisfold.dialects.base import (
    C_STATEMENTS,
    COMMON,
    HALF_OPERATIONS,
    INDENT,
    Dialect,
    component_class,
)
from axisfold.syntax.expressions import BOOL, F32, F64, U32, U32X4, U64
from axisfold.syntax.functions import Function
from axisfold.syntax.statements import Memory
from axisfold.tensors.storage import Storage

_IMAGE_TYPES = {
    Storage.TEXTURE_2D: "image2d_t",
    Storage.TEXTURE_3D: "image3d_t",
    Storage.TEXTURE_ARRAY: "image2d_array_t",
}
_COMPONENT_SUFFIXES = ("f", "i", "ui")
_COMPONENT_VECTORS = ("float4", "int4", "uint4")
_FROM_HALF = """\
static inline float from_half(uint word) {
    ushort bits = (ushort)word;
    return vload_half(0, (const half *)&bits);
}"""
_TO_HALF = """\
static inline uint to_high_half(float x) {
    ushort bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return (uint)bits << 16;
}"""


class OpenCl(Dialect):
    entry = "axisfold"
    types = {BOOL: "bool", U32: "uint", U64: "uint2", U32X4: "uint4", F32: "float", F64: "double"}
    float_suffixes = {F32: "f", F64: ""}
    builtins = {
        "local_id": "(uint)get_local_id(0)",
        "group_x": "(uint)get_group_id(0)",
        "group_y": "(uint)get_group_id(1)",
        "group_z": "(uint)get_group_id(2)",
    }
    expressions = {
        **COMMON,
        # Only so can the compiler see that loads are neighbours, and join them.
        "load_after": "({memory} + {0})[{1}]",
        "select": "{0} ? {1} : {2}",
        "vector": "({type})({all})",
        "convert": "convert_{type}({0})",
        "shift_right_signed": "as_uint(as_int({0}) >> {1})",
        # Not a comparison, which Oclgrind gets wrong once its compiler has vectorized it.
        "carry": "(hadd({all}) >> 31)",
        "multiply_high": "mul_hi({all})",
        "convert_signed": "convert_{type}(as_int({0}))",
        "to_bits": "as_{type}({0})",
        "from_bits": "as_{type}({0})",
        "to_high_half": "to_high_half({0})",
        "from_low_half": "from_half({0})",
        "from_high_half": "from_half(({0}) >> 16)",
        "atomic_add": "atomic_add(&{memory}[{0}], {1})",
        "atomic_exchange": "atomic_xchg(&{memory}[{0}], {1})",
    }
    statements = {
        **C_STATEMENTS,
        "let": "const {type} {name} = {0};",
        "barrier": "barrier(CLK_LOCAL_MEM_FENCE);",
        "before_broadcast": "barrier(CLK_LOCAL_MEM_FENCE);",
        "atomic_store": "{name}[{0}] = {1};",
        "store_half": "((global ushort *){name})[{0}] = (ushort)({1});",
        "publish": "atomic_xchg(&{name}[{0}], {1});",
        "atomic_add": "atomic_add(&{name}[{0}], {1});",
        "atomic_min": "atomic_min(&{name}[{0}], {1});",
        "atomic_max": "atomic_max(&{name}[{0}], {1});",
        "atomic_and": "atomic_and(&{name}[{0}], {1});",
        "atomic_or": "atomic_or(&{name}[{0}], {1});",
    }
    from_half = _FROM_HALF
    shared_attributes = ""

    def preamble(self) -> list[str]:
        extensions = ["cl_khr_fp64"] if F64.value in self.used else []
        if any(m.writable and m.storage is Storage.TEXTURE_3D for m in self.program.bindings):
            extensions.append("cl_khr_3d_image_writes")
        return [
            *(f"#pragma OPENCL EXTENSION {extension} : enable" for extension in extensions),
            "typedef struct {",
            *(f"{INDENT}{type} {name};" for name, type in self.argument_fields()),
            "} Arguments;",
            *(["", self.from_half] if self.used & HALF_OPERATIONS else []),
            *(["", _TO_HALF] if "to_high_half" in self.used else []),
        ]

    def _parameter(self, memory: Memory) -> str:
        if memory.storage is Storage.BUFFER:
            access = "" if memory.writable else "const "
            return f"global {access}{self.type(memory.element)} *restrict {memory.name}"
        access = "write_only" if memory.writable else "read_only"
        return f"{access} {_IMAGE_TYPES[memory.storage]} {memory.name}"

    def entry_opening(self) -> list[str]:
        buffers = [each for each in self.program.bindings if each.storage is Storage.BUFFER]
        parameters = [
            *map(self._parameter, self.program.bindings),
            "const Arguments args",
            *(f"const uint {memory.name}_start" for memory in buffers),
        ]
        return [
            f"kernel __attribute__((reqd_work_group_size({self.program.workgroup_size}, 1, 1)))",
            f"void {self.entry}(",
            ",\n".join(INDENT + parameter for parameter in parameters),
            ") {",
            *(
                f"{INDENT}local uint {m.name}[{m.shared_words}]{self.shared_attributes};"
                for m in self.program.shared
            ),
            *(f"{INDENT}{m.name} += (size_t){m.name}_start * {_per_vector(m)};" for m in buffers),
        ]

    def function_opening(self, function: Function) -> str:
        return f"static inline {super().function_opening(function)}"

    def fetch(self, texture: Memory, coordinates: Sequence[str]) -> str:
        suffix = _COMPONENT_SUFFIXES[component_class(texture)]
        return f"as_uint4(read_image{suffix}({texture.name}, {_texel(coordinates)}))"

    def store_texel(self, texture: Memory, coordinates: Sequence[str], components: str) -> str:
        kind = component_class(texture)
        value = f"as_{_COMPONENT_VECTORS[kind]}({components})"
        write = f"write_image{_COMPONENT_SUFFIXES[kind]}"
        return f"{write}({texture.name}, {_texel(coordinates)}, {value});"


def _per_vector(buffer: Memory) -> int:
    return U32X4.words // buffer.element.words


def _texel(coordinates: Sequence[str]) -> str:
    if len(coordinates) == 2:
        return f"(int2)({', '.join(coordinates)})"
    return f"(int4)({', '.join(coordinates)}, 0)"
