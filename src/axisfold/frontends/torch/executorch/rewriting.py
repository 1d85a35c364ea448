"""Finding what to rewrite in a program, and tracing it again with those rules."""

from functools import partial
from typing import Any

import torch

from axisfold.errors import InvalidValueError
from axisfold.frontends.optimizing import Change
from axisfold.frontends.torch.decomposing import core_decompositions, retraced
from axisfold.frontends.torch.executorch.rules import OPERATORS, rewrite_of
from axisfold.frontends.torch.graphs import (
    arguments_of,
    calls_in,
    graphs_in,
    name_of,
    traced_values,
)

#: The backend may find attention again by the pattern of its parts, so they must stay as they are.
LEFT_WHOLE = torch.ops.aten.scaled_dot_product_attention.default


def rewrite_for_executorch(program: Any) -> Any:
    """An `ExportedProgram` with equal results, whose reductions the Vulkan backend takes.

    `program` is left as it is, and shares its weights with the result.
    """
    return rewritten(program)[0]


def rewritten(program: Any) -> tuple[Any, list[Change]]:
    if not isinstance(program, torch.export.ExportedProgram):
        raise InvalidValueError(
            "rewrite_for_executorch takes what torch.export.export returns, "
            f"not a {type(program).__name__}"
        )
    if len(graphs_in(program.graph_module)) > 1:
        program = retraced(program, {})  # which inlines what `no_grad` and `autocast` have wrapped
    table = core_decompositions()
    table.pop(LEFT_WHOLE, None)
    changes = _changes(program, {op: rule for op, rule in table.items() if op not in OPERATORS})
    changed = {change.kind for change in changes}
    whole = {
        call.target for call in calls_in(program.graph_module) if str(call.target) not in changed
    }
    table = {op: rule for op, rule in table.items() if op not in whole}
    return retraced(program, table | {op: partial(_rule, op) for op in OPERATORS}), changes


def _changes(program: Any, table: dict[Any, Any]) -> list[Change]:
    """ExecuTorch takes operators apart before it partitions, so this looks at their parts.

    A change has the name and the kind of the program's own operator.
    """
    changes: dict[tuple[Any, str], Change] = {}
    for call in calls_in(retraced(program, table).graph_module):
        if call.target in OPERATORS and (
            rewrite := rewrite_of(
                call.name, call.target, arguments_of(call.target, *traced_values(call))
            )
        ):
            origin = call.meta["from_node"][0]
            name = name_of(call, origin.name)
            changes.setdefault(
                (call.graph, name), Change(name, origin.target, rewrite.action, rewrite.reason)
            )
    return list(changes.values())


def _rule(target: Any, *args: Any, **kwargs: Any) -> Any:
    rewrite = rewrite_of(str(target), target, arguments_of(target, args, kwargs))
    return rewrite(args[0]) if rewrite else NotImplemented
