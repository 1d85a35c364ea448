"""Which operators are taken apart, so that the reductions in them show, and which stay whole."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch._decomp import get_decompositions

from axisfold.frontends.torch.encoder_layer import encoder_layer
from axisfold.frontends.torch.extents import mend_derived_extents
from axisfold.frontends.torch.fused_operators import OPERATORS
from axisfold.frontends.torch.translation import OPS, POOLS

WITH_REDUCTIONS_INSIDE = (
    *("_softmax", "_log_softmax", "_safe_softmax", "norm"),
    *("native_layer_norm", "native_group_norm", "_fused_rms_norm"),
)


def opening_decompositions(fused: bool) -> dict[Any, Any]:
    packets = [getattr(torch.ops.aten, name, None) for name in WITH_REDUCTIONS_INSIDE]
    table = get_decompositions([packet for packet in packets if packet is not None])
    table = {op: rule for op, rule in table.items() if not (fused and op in OPERATORS)}
    return {**table, torch.ops.aten._transformer_encoder_layer_fwd.default: encoder_layer}


def decomposed(program: Any, fused: bool, for_gradients: bool = False) -> Any:
    """An exported or edge program in ATen's core operators, with each reduction whole."""
    if hasattr(program, "exported_program"):  # ExecuTorch's EdgeProgramManager
        program = program.exported_program()
    table = {
        operator: rule
        for operator, rule in core_decompositions().items()
        if operator.overloadpacket.__name__ not in (*OPS, *POOLS)
        and not (fused and operator in OPERATORS)
    }
    if for_gradients:  # decomposing is meant for inference, and drops all that stops a gradient
        with _without_own_deprecations():
            program = _detached_after_no_grad(program)
        table.pop(torch.ops.aten.detach.default, None)
    return retraced(program, table | opening_decompositions(fused))


def _detached_after_no_grad(program: Any) -> Any:
    """A program with the same weights, that detaches each result of a `no_grad` block."""

    def blocks(module: Any) -> list[Any]:
        switch = torch.ops.higher_order.wrap_with_set_grad_enabled
        calls = module.graph.find_nodes(op="call_function", target=switch)
        return [call for call in calls if not call.args[0]]

    if not blocks(program.graph_module):
        return program
    module = copy.deepcopy(program.graph_module)
    for result in [result for block in blocks(module) for result in block.users]:
        if isinstance(result.meta.get("val"), torch.Tensor):
            # The result's own node becomes the detach, since the signature may know it by name.
            with module.graph.inserting_before(result):
                taken = module.graph.node_copy(result)
            result.target, result.args = torch.ops.aten.detach.default, (taken,)
    module.recompile()
    return program._update(module, program.graph_signature)


def core_decompositions() -> dict[Any, Any]:
    return dict(torch.export.default_decompositions().materialize())


def retraced(program: Any, table: dict[Any, Any]) -> Any:
    mend_derived_extents(program)
    with _without_own_deprecations():
        return program.run_decompositions(table)


@contextmanager
def _without_own_deprecations() -> Iterator[None]:
    """PyTorch warns of its own use of a class that it has deprecated."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
        yield
