"""Which bin an element falls in, decided by integers alone.

An element's key has the order of its value, and its offset is how far that lies above the least
key in any bin. A table holds the offsets at which the bins end.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from axisfold.reducers.numbers import Number, bits_type, sign_bit
from axisfold.syntax.expressions import (
    F32,
    F64,
    TRUE,
    U32,
    Expr,
    Type,
    argument,
    constant,
    convert,
    maximum,
    select,
    shift_right_signed,
    vector,
)
from axisfold.syntax.reals import unsigned_to_real
from axisfold.tensors.dtypes import FLOAT64, DType

Method = Literal["shift", "estimate", "search"]


@dataclass(frozen=True)
class BinFinder:
    """| method   | for bins that are       | its table holds                          |
    |----------|-------------------------|------------------------------------------|
    | shift    | 2^`steps` keys wide     | nothing                                  |
    | estimate | about evenly spaced     | each bin's end                           |
    | search   | anything                | the ends, as a tree of `steps` levels    |
    """

    dtype: DType
    method: Method
    steps: int = 0
    takes_all: bool = False  # every value of the dtype lies in some bin
    shares_high_word: bool = False  # all the keys in its bins do, as 64-bit labels' do

    @property
    def real(self) -> Type:
        return F64 if self.dtype is FLOAT64 else F32

    def find(self, number: Number, table: Callable[[Expr], Expr]) -> tuple[Expr, Expr]:
        """Its bin, and whether it has one. The table is read within its bounds in either case."""
        type = bits_type(self.dtype)
        key = self._key(number)
        least, last = argument("least_key", type), argument("last_offset", type)
        is_near = key[1].equals(least[1]) if self.shares_high_word else TRUE
        if self.shares_high_word:
            key, least, last = key[0], least[0], last[0]
        offset = (key - least).named("offset")
        inside = TRUE if self.takes_all else is_near & (offset <= last)
        inside = inside.named("in_range")
        if self.method == "shift":
            bin = offset[0] + argument("phase") >> self.steps if self.steps else offset[0]
        elif self.method == "estimate":
            real = number.to_real(self.real) if self.dtype.is_float else None
            real = unsigned_to_real(offset, F32) if real is None else real
            place = real * argument("scale", self.real) + argument("shift", self.real)
            # Half a bin too low, so that it is the right one or the one before.
            low = convert(maximum(select(inside, place, 0), 0), U32).named("bin_or_before")
            bin = low + select(offset > table(low), 1, 0)
        else:
            node = constant(1)
            for _ in range(self.steps):
                node = (node + node + select(offset > table(node), 1, 0)).named("node")
            bin = node - (1 << self.steps)
        return bin + argument("first_bin"), inside

    def _key(self, number: Number) -> Expr:
        bits = number.bits
        if not self.dtype.is_float:
            return bits  # The subtraction wraps, so a sign needs no care.
        words = bits.type.words
        flip = vector([shift_right_signed(bits[words - 1], 31)] * words) | sign_bit(bits.type)
        return (bits ^ flip) >> 16 if self.dtype.bits == 16 else bits ^ flip
