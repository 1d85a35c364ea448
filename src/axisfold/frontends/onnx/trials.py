"""Learning by running a model on random input what shape inference cannot tell."""

from collections.abc import Sequence

from axisfold.frontends.bounded_extents import Bounds, explained, probes
from axisfold.frontends.feeds import Dims
from axisfold.frontends.loading import ModelError
from axisfold.frontends.node import Operand
from axisfold.frontends.onnx import graphs
from axisfold.frontends.onnx.inference import dependents_of_input_values
from axisfold.frontends.onnx.model import Model
from axisfold.frontends.onnx.sites import Site
from axisfold.frontends.onnx.watching import Watcher


def operands_from_trials(
    model: Model, sites: Sequence[Site], dims: Dims, bounds: Bounds
) -> dict[str, Operand]:
    """The sites' inputs. Each trial has its own seed, so an extent that follows the data shows."""
    watcher, tried = Watcher(model, sites, {}), probes(bounds)
    reached = [site for site in sites if site not in watcher.blocked]
    values = watcher.run({**dims, **tried[0]})
    shapes = [{name: each.shape for name, each in values.items()}]
    for seed, probe in enumerate(tried[1:], start=1):
        try:
            shapes.append(watcher.shapes({**dims, **probe}, seed))
        except ModelError as error:
            at = ", ".join(f"{name}={extent}" for name, extent in probe.items())
            raise ModelError(f"at {at}, {error}" if at else str(error)) from error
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
