"""Whether elements are zero."""

import numpy as np

from axisfold.operations.definition import WHERE, Definition, define
from axisfold.operations.reference import Reference
from axisfold.operations.samples import rarely_true
from axisfold.reducers.extremes import Truth
from axisfold.reducers.integers import CountNonzero
from axisfold.tensors.dtypes import BOOL, INT64
from axisfold.tensors.values import Values


def _nonzero_count(reference: Reference) -> Values:
    return reference.fold(np.add, np.int64(0), lambda block, _: reference.comparable(block) != 0)


define(
    Definition(
        "any",
        options=(WHERE,),
        dtype=lambda _: BOOL,
        reducer=lambda request: request.build(Truth, greatest=True),
        numpy=lambda reference: _nonzero_count(reference) > 0,
        samples=rarely_true,
    )
)
define(
    Definition(
        "all",
        options=(WHERE,),
        dtype=lambda _: BOOL,
        reducer=lambda request: request.build(Truth, greatest=False),
        numpy=lambda reference: _nonzero_count(reference) == reference.counts(),
        samples=lambda draw: ~rarely_true(draw),
    )
)
define(
    Definition(
        "count_nonzero",
        options=(WHERE,),
        dtype=lambda _: INT64,
        reducer=lambda request: request.build(CountNonzero).for_count(request.count),
        numpy=_nonzero_count,
    )
)
