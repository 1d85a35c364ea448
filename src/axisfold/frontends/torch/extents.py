"""PyTorch's symbolic sizes. `int(size)` would tie a program to one value, so none is taken so."""

from typing import Any

import sympy
import torch

from axisfold.frontends.node import UNNAMED_EXTENT, Extent

#: Stands in for an extent that depends on the data, to ask the planner about all the rest.
TRIAL_EXTENT = 2


def example_extent(size: Any) -> Any:
    hint = size if isinstance(size, int) else size.node.hint
    return TRIAL_EXTENT if hint is None else hint


def largest_extent(size: Any) -> Extent:
    """Its upper bound, or else its example's size. One that depends on the data has neither."""
    if isinstance(size, int):
        return size
    if size.node.hint is None:
        return UNNAMED_EXTENT
    bound = size.node.shape_env.bound_sympy(size.node.expr).upper
    return int(bound if isinstance(bound, sympy.Integer) else size.node.hint)


def root_values(values: dict[Any, int]) -> dict[Any, Any]:
    """The value of each symbol, from those of input extents such as `n` or `2 * n + 1`."""
    return {
        symbol: sympy.solveset(extent - value, symbol).args[0]
        for extent, value in values.items()
        if len(extent.free_symbols) == 1
        for symbol in extent.free_symbols
    }


def mend_derived_extents(program: Any) -> None:
    """`torch.export.load` records `2 * n` as if it were a symbol, and then cannot trace it."""
    derived = [extent for extent in program.range_constraints if not extent.is_Symbol]
    if not derived:
        return
    values = [each.meta.get("val") for each in program.graph.find_nodes(op="placeholder")]
    known = torch._guards.detect_fake_mode(values).shape_env
    for extent in derived:
        known.var_to_range.pop(extent, None)
    examples = {
        each: known.backed_var_to_val[each] for each in derived if each in known.backed_var_to_val
    }
    for symbol, value in root_values(examples).items():
        known.backed_var_to_val.setdefault(symbol, value)
