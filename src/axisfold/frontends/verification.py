"""Comparing axisfold with a model's own runtime, on the inputs that its reductions really get."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from axisfold.engine.devices.device import Device
from axisfold.engine.verify.checking import Checker
from axisfold.frontends.node import Node
from axisfold.tensors.dtypes import as_dtype
from axisfold.tensors.values import Values

#: Of the largest result. The runtimes add in long chains, so they miss axisfold's own 1e-5.
FLOAT_AGREEMENT = 1e-4
#: A 16-bit result may be rounded on the way in and on the way out.
ROUNDINGS = 2
#: LiteRT's own quantized kernels differ from one another by this much.
QUANTIZED_STEPS = 1

Status = Literal["same", "differs", "wrong", "refused"]


@dataclass(frozen=True)
class Observation:
    """What one node was given and what it returned, in its own runtime.

    The values of its further inputs are in the node's operands.
    """

    node: Node
    values: Values | None = None  # None if the node has a refusal
    results: tuple[Values, ...] = ()
    #: Why its runtime did not get as far as this node.
    obstacle: str | None = None


@dataclass(frozen=True)
class Comparison:
    node: Node
    status: Status
    difference: float | None = None  # the largest, as stored
    detail: str = ""

    def fails(self, fused: bool) -> bool:
        """Unless `fused`, a fused node may differ, since a model that passed must pass still."""
        is_held_to_runtime = fused or not self.node.is_fused
        return self.status == "wrong" or (self.status == "differs" and is_held_to_runtime)


def compare(seen: Observation, device: Device) -> Comparison:
    """Where the two disagree, the float64 reference tells "wrong" from "differs"."""
    node = seen.node
    if (refusal := seen.obstacle or node.refusal_on(device)) or seen.values is None:
        return Comparison(node, "refused", detail=refusal or "its runtime did not run it")
    plan, returned = node.plan(device), node(seen.values, device)
    results = returned if isinstance(returned, tuple) else (returned,)
    pairs = list(zip(results, seen.results, strict=True))
    for ours, theirs in pairs:
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            found = f"{theirs.dtype} {theirs.shape}, and axisfold {ours.dtype} {ours.shape}"
            return Comparison(node, "differs", np.inf, f"the runtime gives {found}")
    differences = [largest_difference(*pair) for pair in pairs]
    difference = max(differences)
    further = node.further_values()
    planned = [further[each.name] for each in plan.problem.inputs[1:]]
    checker = Checker(plan.problem, seen.values, *planned)
    verdict = checker.judge(plan(seen.values, **further) if node.afterwards else results)
    if not verdict.correct:
        return Comparison(node, "wrong", difference, verdict.message)
    allowances = [_allowance(node, theirs) for theirs in seen.results]
    if all(found <= allowed for found, allowed in zip(differences, allowances, strict=True)):
        return Comparison(node, "same", difference)
    # After cancellation a result is small beside its error, which the checker allows for.
    if not node.afterwards and checker.judge(seen.results).correct:
        return Comparison(node, "same", difference)
    detail = "axisfold matches the float64 reference, and the runtime does not"
    return Comparison(node, "differs", difference, detail)


def largest_difference(ours: Values, theirs: Values) -> float:
    if not as_dtype(ours.dtype).is_float:
        unequal = ours != theirs  # as Python's integers, which neither wrap nor round
        gaps = ours[unequal].astype(object) - theirs[unequal].astype(object)
        return float(np.abs(gaps).max(initial=0))
    a, b = ours.astype(np.float64), theirs.astype(np.float64)
    with np.errstate(all="ignore"):
        gaps = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, abs(a - b))
    return float(np.where(np.isnan(gaps), np.inf, gaps).max(initial=0))


def _allowance(node: Node, theirs: Values) -> float:
    dtype = as_dtype(theirs.dtype)
    if not dtype.is_float:
        return (
            QUANTIZED_STEPS if "out_quant" in node.options or (node.quant and node.function) else 0
        )
    return float_allowance(theirs)


def float_allowance(theirs: Values) -> float:
    sizes = abs(theirs.astype(np.float64))
    share = max(FLOAT_AGREEMENT, ROUNDINGS * 2.0 ** -as_dtype(theirs.dtype).mantissa_bits)
    return share * float(sizes[np.isfinite(sizes)].max(initial=0))
