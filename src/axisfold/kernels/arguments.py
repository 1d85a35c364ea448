"""The bytes of a kernel's argument block."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any

from axisfold.extents.evaluation import float_word
from axisfold.extents.reals import Real
from axisfold.extents.symbolic import is_open
from axisfold.syntax.expressions import F32, U32, Type


def argument_words(fields: Mapping[str, Type], values: Mapping[str, Any]) -> Iterator[int]:
    """Integers wrap, which is how negative strides work. A wide value fills two fields.

    One that depends on run-time extents is left for the host to wrap.
    """
    for name, type in fields.items():
        if type is F32:
            word = float_word("float32", values[name])
        elif name in values:
            word = values[name]
        else:
            whole, half = name.rsplit("_", 1)
            is_float = isinstance(value := values[whole], float | Real)
            word = (
                float_word(f"float64_{half}", value)
                if is_float
                else divmod(value, 1 << 32)[half == "low"]
            )
        yield word if is_open(word) else int(word) & U32.mask


def pack_arguments(fields: Mapping[str, Type], values: Mapping[str, float], size: int) -> bytes:
    return struct.pack(f"<{len(fields)}I", *argument_words(fields, values)).ljust(size, b"\0")
