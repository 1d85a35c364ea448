"""Several values side by side in one element, so that they take one binding."""

from collections.abc import Sequence

from axisfold.reducers.numbers import Number
from axisfold.syntax.expressions import constant, to_words, vector
from axisfold.tensors.dtypes import DType
from axisfold.tensors.storage import ceil_div

RECORDS = {words: DType(f"{words}-word records", "unsigned", 32 * words) for words in (1, 2, 4)}
MOST_WORDS = max(RECORDS)


def words_in(dtype: DType) -> int:
    return ceil_div(dtype.bits, 32)


def record_dtype(fields: Sequence[DType]) -> DType:
    needed = sum(map(words_in, fields))
    return RECORDS[min(words for words in RECORDS if words >= needed)]


def record_of(fields: Sequence[Number]) -> Number:
    dtype = record_dtype([each.dtype for each in fields])
    words = [word for each in fields for word in to_words(each.bits)]
    return Number(dtype, vector(words + [constant(0)] * (words_in(dtype) - len(words))))


def field_of(record: Number, first_word: int, dtype: DType) -> Number:
    return Number(dtype, vector([record.bits[first_word + n] for n in range(words_in(dtype))]))
