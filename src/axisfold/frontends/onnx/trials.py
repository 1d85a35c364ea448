"""Learning by running a model on random input what shape inference cannot tell."""

from collections.abc import Sequence

from axisfold.frontends.bounded_extents import Bounds, explained, probed
from axisfold.frontends.feeds import Dims
from axisfold.frontends.node import Operand
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.inference import dependents_of_input_values
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.sites import Site
from axisfold.frontends.onnx.watching import Watcher
from axisfold.tensors.axes import Shape


def operands_from_trials(
    model: Model, sites: Sequence[Site], dims: Dims, bounds: Bounds
) -> dict[str, Operand]:
    """The sites' inputs. Each trial has its own seed, so an extent that follows the data shows."""
    watcher = Watcher(model, sites, {})
    reached = [site for site in sites if site not in watcher.blocked]
    values = watcher.run({**dims, **{name: low for name, (low, _) in bounds.items()}})

    def shapes_at(probe: Dims, seed: int) -> dict[str, Shape]:
        if seed:
            return watcher.shapes({**dims, **probe}, seed)
        return {name: each.shape for name, each in values.items()}

    tried, shapes = probed(bounds, shapes_at)
    varying = dependents_of_input_values(model)
    if bounds:
        varying = graphs.dependents(model.nodes, (each.name for each in model.required_inputs))
    constants = {name for site in reached for name in site.inputs[1:]} - varying
    operands = {}
    for name in {name for site in reached for name in site.inputs}:
        seen, shape = [each[name] for each in shapes], None
        if len(set(map(len, seen))) == 1:
            shape = tuple(explained(extents, tried) for extents in zip(*seen, strict=True))
        held = values[name] if name in constants else None
        operands[name] = Operand(shape, values[name].dtype.name, held)
    return operands
