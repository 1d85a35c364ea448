"""The names that the public API promises, spelled out so that a lost one fails a test."""

import itertools

STRATEGIES = ("serial", "workgroup", "subgroup", "split")

PLAIN_OPS = (
    *("sum", "prod", "mean", "min", "max", "argmin", "argmax", "var", "std"),
    *("any", "all", "count_nonzero", "logsumexp", "sum_of_squares", "vector_norm", "ptp"),
)
NAN_OPS = (
    *("nansum", "nanprod", "nanmean", "nanmin", "nanmax"),
    *("nanargmin", "nanargmax", "nanvar", "nanstd"),
)
#: Those of one operand.
OPS = PLAIN_OPS + NAN_OPS
#: Those of two, with the keyword of the second.
PAIRED_OPS = {"average": "weights", "vecdot": "other"}
#: The keywords of the operands after x, in the order of a bundle's inputs.
FURTHER_OPERANDS = ("where", "weights", "other")
ARG_OPS = ("argmin", "argmax", "nanargmin", "nanargmax")
EXTREME_OPS = ("min", "max", "nanmin", "nanmax")
MASKED_OPS = tuple(op for op in OPS if op not in ARG_OPS)
TOTAL_OPS = ("sum", "nansum", "prod", "nanprod")
SPREAD_OPS = ("var", "std", "nanvar", "nanstd")
TRUTH_OPS = ("any", "all", "count_nonzero")
#: They do no arithmetic on the values, so subnormals and the largest numbers must survive.
COMPARING_OPS = ARG_OPS + EXTREME_OPS + TRUTH_OPS
QUANTIZED_OPS = ("min", "max", "sum", "mean", "prod", "argmin", "argmax")

FLOATS = ("float32", "float16", "bfloat16", "float64")
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
DTYPES = (*FLOATS, *INTEGERS, "bool")
TEXEL_DTYPES = tuple(name for name in DTYPES if not name.endswith("64"))
QUANTIZED_DTYPES = ("int8", "uint8", "int16")

TARGETS = ("wgsl", "vulkan", "gles", "opencl")
PROFILES = (
    *("webgpu-baseline", "vulkan-baseline", "gles-baseline"),
    *("adreno", "adreno-3xx", "mali", "mali-t", "powervr", "apple"),
)


def axis_subsets(rank: int) -> list[tuple[int, ...]]:
    return [axes for size in range(rank + 1) for axes in itertools.combinations(range(rank), size)]
