"""WGSL, for browsers and for wgpu."""

from collections.abc import Sequence

from axisfold.dialects.base import (
    C_STATEMENTS,
    COMMON,
    INDENT,
    SUBGROUP_OPERATIONS,
    Dialect,
    component_class,
)
from axisfold.syntax.expressions import BOOL, F32, F64, U32, U32X4, U64
from axisfold.syntax.functions import Function
from axisfold.syntax.statements import Memory
from axisfold.tensors.storage import Storage

_TEXTURE_KINDS = {
    Storage.TEXTURE_2D: "2d",
    Storage.TEXTURE_3D: "3d",
    Storage.TEXTURE_ARRAY: "2d_array",
}
_COMPONENT_TYPES = ("f32", "i32", "u32")
#: The entry point's parameters: the built-ins of ours that need it, its name and its type.
_PARAMETERS = (
    (("local_id",), "local_invocation_index", "u32"),
    (("group_x", "group_y", "group_z"), "workgroup_id", "vec3u"),
    (("subgroup_id",), "subgroup_id", "u32"),
    (("subgroup_count",), "num_subgroups", "u32"),
    (("subgroup_lane",), "subgroup_invocation_id", "u32"),
)
_FLOAT64_BITS = """\
fn f64_to_words(x: f64) -> vec2u {
    let bits = bitcast<u64>(x);
    return vec2u(u32(bits), u32(bits >> 32u));
}

fn f64_from_words(words: vec2u) -> f64 {
    return bitcast<f64>(u64(words.x) | (u64(words.y) << 32u));
}"""


class Wgpu(Dialect):
    types = {BOOL: "bool", U32: "u32", U64: "vec2u", U32X4: "vec4u", F32: "f32", F64: "f64"}
    float_suffixes = {F32: "f", F64: "lf"}
    builtins = {
        "local_id": "local_invocation_index",
        "group_x": "workgroup_id.x",
        "group_y": "workgroup_id.y",
        "group_z": "workgroup_id.z",
        "subgroup_id": "subgroup_id",
        "subgroup_count": "num_subgroups",
        "subgroup_lane": "subgroup_invocation_id",
    }
    expressions = {
        **COMMON,
        **SUBGROUP_OPERATIONS,
        "select": "select({2}, {1}, {0})",
        "shift_right_signed": "bitcast<u32>(bitcast<i32>({0}) >> {1})",
        "convert_signed": "{type}(bitcast<i32>({0}))",
        "to_bits": "bitcast<u32>({0})",
        "to_bits.f64": "f64_to_words({0})",
        "from_bits": "bitcast<f32>({0})",
        "from_bits.u64": "f64_from_words({0})",
        "to_high_half": "pack2x16float(vec2f(0, {0}))",
        "from_low_half": "unpack2x16float({0}).x",
        "from_high_half": "unpack2x16float({0}).y",
        "atomic_add": "atomicAdd(&{memory}[{0}], {1})",
        "atomic_exchange": "atomicExchange(&{memory}[{0}], {1})",
        "atomic_load": "atomicLoad(&{memory}[{0}])",
        "broadcast": "workgroupUniformLoad(&{memory}[{0}])",
    }
    statements = {
        **C_STATEMENTS,
        "let": "let {name} = {0};",
        "variable": "var {name} = {0};",
        "barrier": "workgroupBarrier();",
        "before_broadcast": "// This load has barriers of its own.",
        "atomic_store": "atomicStore(&{name}[{0}], {1});",
        "store_half": "{name}[{0}] = f16(unpack2x16float({1}).x);",
        "publish": "atomicStore(&{name}[{0}], {1});",
        "atomic_add": "atomicAdd(&{name}[{0}], {1});",
        "atomic_min": "atomicMin(&{name}[{0}], {1});",
        "atomic_max": "atomicMax(&{name}[{0}], {1});",
        "atomic_and": "atomicAnd(&{name}[{0}], {1});",
        "atomic_or": "atomicOr(&{name}[{0}], {1});",
    }

    def preamble(self) -> list[str]:
        fields = [f"{INDENT}{name}: {type}," for name, type in self.argument_fields()]
        declarations = [*map(self._binding, self.program.bindings), "var<uniform> args: Arguments;"]
        return [
            *(["enable f16;", ""] if "store_half" in self.used else []),
            "struct Arguments {",
            *fields,
            "}",
            "",
            *(f"@group(0) @binding({slot}) {text}" for slot, text in enumerate(declarations)),
            *(
                f"var<workgroup> {each.name}: array<{self._element(each)}, {each.shared_words}>;"
                for each in self.program.shared
            ),
            *(["", _FLOAT64_BITS] if F64.value in self.used else []),
        ]

    def _element(self, memory: Memory) -> str:
        return (
            "f16"
            if memory.halves
            else "atomic<u32>"
            if memory.atomic
            else self.type(memory.element)
        )

    def _binding(self, memory: Memory) -> str:
        if memory.storage is Storage.BUFFER:
            access = "read_write" if memory.writable else "read"
            return f"var<storage, {access}> {memory.name}: array<{self._element(memory)}>;"
        kind = _TEXTURE_KINDS[memory.storage]
        if memory.writable:
            assert memory.component
            format = memory.form.format_name(memory.component)
            return f"var {memory.name}: texture_storage_{kind}<{format}, write>;"
        return f"var {memory.name}: texture_{kind}<{_COMPONENT_TYPES[component_class(memory)]}>;"

    def entry_opening(self) -> list[str]:
        return [
            f"@compute @workgroup_size({self.program.workgroup_size})",
            f"fn {self.entry}(",
            *(
                f"{INDENT}@builtin({name}) {name}: {type},"
                for users, name, type in _PARAMETERS
                if self.used.intersection(users)
            ),
            ") {",
        ]

    def function_opening(self, function: Function) -> str:
        parameters = ", ".join(f"{p.detail}: {self.type(p.type)}" for p in function.parameters)
        return f"fn {function.name}({parameters}) -> {self.type(function.returns)} {{"

    def fetch(self, texture: Memory, coordinates: Sequence[str]) -> str:
        return f"bitcast<vec4u>(textureLoad({texture.name}, {_texel(texture, coordinates)}, 0))"

    def store_texel(self, texture: Memory, coordinates: Sequence[str], components: str) -> str:
        value = f"bitcast<vec4<{_COMPONENT_TYPES[component_class(texture)]}>>({components})"
        return f"textureStore({texture.name}, {_texel(texture, coordinates)}, {value});"


class Wgsl(Wgpu):
    """Browsers require a directive that wgpu rejects."""

    def preamble(self) -> list[str]:
        has_subgroups = any(name.startswith("subgroup") for name in self.used)
        return (["enable subgroups;", ""] if has_subgroups else []) + super().preamble()


def _texel(texture: Memory, coordinates: Sequence[str]) -> str:
    if texture.storage is Storage.TEXTURE_ARRAY:
        return "vec2u({}, {}), {}".format(*coordinates)
    return f"vec{len(coordinates)}u({', '.join(coordinates)})"
