"""From a traced function to its kernels, in the order in which they must run."""

from collections.abc import Iterator

from axisfold.errors import UnsupportedError
from axisfold.extents.symbolic import magnitude
from axisfold.planning.device.fitting import check_dtype
from axisfold.planning.fusion.fusion import Fusion
from axisfold.planning.fusion.placing import Home, Surroundings, Target, place
from axisfold.planning.fusion.solving import solve
from axisfold.planning.recipe import RecipeBuilder
from axisfold.planning.space.jobs import SINK, SOURCE, Operand
from axisfold.planning.tasks import add_passes
from axisfold.tensors.storage import Storage
from axisfold.tensors.tensor import Tensor
from axisfold.tracing.graph import Graph
from axisfold.tracing.task import FusedTask


@add_passes.register
def add_fused(task: FusedTask, builder: RecipeBuilder) -> None:
    graph, stored = task.graph, dict[int, Home]()
    for dtype in {node.dtype for node in graph.nodes}:
        check_dtype(dtype, builder.limits)

    def store(number: int) -> None:
        if number not in stored:
            tensor = Tensor.whole(graph.nodes[number].shape, graph.nodes[number].dtype)
            resource = builder.add_scratch(tensor.bindable_bytes)
            stored[number] = Home(Operand.of(SINK, resource, tensor), tensor)

    homes = [Home(Operand.of(SOURCE, n, each), each) for n, each in enumerate(task.tensors)]
    inputs, results = homes[: len(task.inputs)], homes[len(task.inputs) :]
    around = Surroundings(graph, task.name, inputs, stored, store, builder.limits.ieee_builtins)
    targets = [Target(*pair) for pair in zip(graph.outputs, results, strict=True)]
    targets = sorted(
        (x for x in targets if x.home.tensor.size), key=lambda x: -magnitude(x.home.tensor.size)
    )
    known = None
    while known != len(stored):  # What one kernel finds that it needs, others may then load.
        known = len(stored)
        fusions = [*_for_results(around, targets)]
        fusions[:0] = reversed([*_for_stored(around)])
    for fusion in fusions:
        _check_arrays(task, fusion, builder)
        solve(builder, fusion)


def _for_results(around: Surroundings, targets: list[Target]) -> Iterator[Fusion]:
    left = [each for each in targets if each.node not in around.stored]
    for each in targets:
        if each.node in around.stored:
            yield place(around, [each])[0]
    while left:
        fusion, left = place(around, left)
        yield fusion


def _for_stored(around: Surroundings) -> Iterator[Fusion]:
    """The latest first, since it may store earlier ones."""
    done: set[int] = set()
    while waiting := sorted(around.stored.keys() - done):
        latest = waiting[-1]
        group = [n for n in reversed(waiting) if _share_a_read(around.graph, latest, n, waiting)]
        done.update(group)
        yield place(around, [Target(n, around.stored[n]) for n in group], own=group)[0]


def _share_a_read(graph: Graph, latest: int, other: int, waiting: list[int]) -> bool:
    """Whether both reduce the same elements, and nothing that is stored lies between them."""
    a, b = graph.nodes[latest], graph.nodes[other]
    if latest == other or a.op != "reduce" or b.op != "reduce":
        return latest == other
    between = (graph.nodes[n] for n in waiting if other <= n < latest)
    return all(
        each.op == "reduce"
        and (each.operands, each.detail.axes) == (a.operands, a.detail.axes)
        and each.detail.operation.ddof == a.detail.operation.ddof
        and each.detail.operation.ord == a.detail.operation.ord
        for each in between
    )


def _check_arrays(task: FusedTask, fusion: Fusion, builder: RecipeBuilder) -> None:
    read = {
        site.operand.resource for site in fusion.sites if site.operand.storage is Storage.BUFFER
    }
    names = [each.name for number, each in enumerate(task.inputs) if number in read]
    if len(names) >= (most := builder.limits.storage_buffers):
        raise UnsupportedError(
            f"{task.name} reads {', '.join(names)} in one kernel, and with a result they are more "
            f"than this device's storage_buffers limit of {most}; make it two functions"
        )
