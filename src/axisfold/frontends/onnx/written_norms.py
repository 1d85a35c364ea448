"""The layer norms and RMS norms that an exporter wrote out as ReduceMean, Sub, Pow, ..."""

from collections.abc import Mapping

import onnx

from axisfold.frontends.node import Operand
from axisfold.frontends.norms.finding import WrittenNorm, find_norms
from axisfold.frontends.onnx.inference import inferred_operands
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.terms import Terms


def find_written_norms(
    model: Model, operands: Mapping[str, Operand] | None = None
) -> list[WrittenNorm[onnx.NodeProto]]:
    """Those of the main graph, in running order. `operands` is from `inferred_operands`."""
    return find_norms(Terms(model), operands or inferred_operands(model, {}))
