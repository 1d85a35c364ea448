"""Running as much of a model as its sites need, to see what they are given and what they return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from axisfold.frontends.loading import ModelError
from axisfold.frontends.tflite.graph import Operator
from axisfold.frontends.tflite.model import Model
from axisfold.frontends.tflite.sites import Site
from axisfold.tensors.axes import Shape
from axisfold.tensors.values import Values


@dataclass
class Run:
    values: dict[int, Values] = field(default_factory=dict)
    #: Why LiteRT did not get as far as each of the other sites.
    obstacles: dict[Site, str] = field(default_factory=dict)

    def reached(self, site: Site) -> bool:
        return not site.graph.number and site not in self.obstacles

    def shapes(self, site: Site) -> dict[int, Shape]:
        """Of its inputs, if it was reached."""
        return {index: self.values[index].shape for index in site.stored if self.reached(site)}


def watch(model: Model, sites: Sequence[Site], feeds: Mapping[str, Values]) -> Run:
    """A failure raises, unless it stops only fused nodes, or only some by a custom operator."""
    graph, run = model.graphs[0], Run()
    # An operator with no result sets a variable or a table, which others may read.
    effects = [each for each in graph.operators if not each.outputs]
    while left := [site for site in sites if site.graph is graph and site not in run.obstacles]:
        needed = graph.ancestors([*effects, *(site.operator for site in left)])
        wanted = {index for site in left for index in (*site.stored, *site.operator.outputs)}
        try:
            run.values = model.run(needed, feeds, wanted)
            break
        except ModelError as error:
            if missing := _named_in(error, needed):
                reason = f"LiteRT lacks the custom operator {missing.custom_name!r} before it"
                effects = [each for each in effects if missing not in graph.ancestors([each])]
                stopped = [site for site in left if missing in graph.ancestors([site.operator])]
            elif stopped := [site for site in left if site.is_fused]:
                reason = str(error)
            else:
                raise
            if stopped == left and not all(site.is_fused for site in [*left, *run.obstacles]):
                raise
            run.obstacles |= dict.fromkeys(stopped, reason)
    return run


def _named_in(error: ModelError, operators: Sequence[Operator]) -> Operator | None:
    message = str(error.__cause__)
    return next(
        (op for op in operators if op.custom_name and f"({op.custom_name})" in message), None
    )
