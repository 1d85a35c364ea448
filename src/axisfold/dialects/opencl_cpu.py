"""OpenCL C for a CPU's blocked walk, spelled so that LLVM vectorizes its loops over lanes."""

from axisfold.dialects.opencl import OpenCl
from axisfold.syntax.expressions import U64, Expr
from axisfold.syntax.statements import ITEM_BITS, Memory

_ITEM_TYPES = dict(zip(ITEM_BITS, ("uchar", "ushort", "uint", "ulong"), strict=True))
#: Left alone, LLVM takes half of AVX-512's width, and ends each loop an element at a time.
_LOOP_HINTS = """\
#define PRAGMA(text) _Pragma(#text)
#define LOOP(hints) PRAGMA(clang loop vectorize(assume_safety) interleave_count(1) hints)
#if defined(__clang__) && defined(__AVX512BW__) && __clang_major__ >= 10
#define WIDE __attribute__((min_vector_width(512)))
#define VECTORIZE LOOP(vectorize_width(16))
#define VECTORIZE_WITH_MASKS LOOP(vectorize_width(16) vectorize_predicate(enable))
#elif defined(__clang__)
#define WIDE
#define VECTORIZE LOOP()
#define VECTORIZE_WITH_MASKS LOOP()
#else
#define WIDE
#define VECTORIZE
#define VECTORIZE_WITH_MASKS
#endif"""


class CpuOpenCl(OpenCl):
    """A loop that holds a `uint2` is never vectorized, so 64-bit integers are native here."""

    types = {**OpenCl.types, U64: "ulong"}
    expressions = {
        **OpenCl.expressions,
        f"vector.{U64.value}": "((ulong)({1}) << 32 | ({0}))",
        **{
            f"load_item{bits}": f"({{type}})((const {{space}} {type} *){{memory}} + ({{0}}))[{{1}}]"
            for bits, type in _ITEM_TYPES.items()
        },
    }
    statements = {
        **OpenCl.statements,
        "vectorize": "VECTORIZE",
        "vectorize_with_masks": "VECTORIZE_WITH_MASKS",
        **{
            f"store_item{bits}": f"(({{space}} {type} *){{name}} + ({{0}}))[{{1}}] = {{2}};"
            for bits, type in _ITEM_TYPES.items()
        },
    }
    has_wide_integers = True
    shared_attributes = " __attribute__((aligned(64)))"
    # PoCL's `vload_half` converts in software, even where the CPU has an instruction for it.
    from_half = """\
static inline float from_half(uint word) {
    ushort bits = (ushort)word;
#if defined(__clang__) && defined(__F16C__) && __clang_major__ >= 6
    return __builtin_load_halff((const half *)&bits);
#else
    return vload_half(0, (const half *)&bits);
#endif
}"""

    def preamble(self) -> list[str]:
        return [_LOOP_HINTS, *super().preamble()]

    def entry_opening(self) -> list[str]:
        first, *rest = super().entry_opening()
        return [f"{first} WIDE", *rest]

    def address_space(self, memory: Memory) -> str:
        return "local" if memory.shared_words else "global"

    def component(self, vector: str, node: Expr) -> str:
        if node.operands[0].type is not U64:
            return super().component(vector, node)
        return f"(uint)({vector} >> 32)" if node.detail else f"(uint){vector}"
