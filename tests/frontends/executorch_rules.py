"""What ExecuTorch's Vulkan runtime does with a reduction, read from its source, for tests."""

from dataclasses import dataclass

#: `Reduce.cpp` and `ArgReduce.cpp` register these.
KERNELS = (
    *("aten.sum.dim_IntList", "aten.mean.dim", "aten.amax.default", "aten.amin.default"),
    *("aten.argmax.default", "aten.argmin.default"),
)
#: The runtime counts axes from the right: width, height, channels, batch.
WIDTH, CHANNELS, BATCH = 0, 2, 3


@dataclass
class Call:
    kind: str
    shape: list
    axes: list
    keepdim: bool
    is_buffer: bool
    packed: int | None = None  # of a texture


def rejection(call):
    """The check of the runtime's that this call fails, if any."""
    rank = len(call.shape)
    axes = [rank - 1 - axis % rank for axis in call.axes]
    if call.is_buffer:
        return None if axes == [WIDTH] else "a buffer is reduced only by rows"
    if "arg" in call.kind:
        return "positions need a buffer"
    if len(axes) not in (1, 2) or not call.keepdim or rank > 4:
        return "a texture is reduced over one or two kept axes"
    if BATCH in axes:
        return "the shader indexes a position of three components by the axis"
    if CHANNELS in axes and rank == 4 and call.shape[0] > 1:
        return "the batch is concatenated along the reduced axis"
    if len(axes) == 2 and call.packed in axes:
        return "one of two axes is packed"
    return None


def calls_in(program):
    """Its kernels at the example's size, once for each storage that they may be given."""
    for call in program.graph.nodes:
        if str(call.target) in KERNELS:
            x, axes, keepdim = (*call.args, None, None)[:3]
            shape = [n if isinstance(n, int) else n.node.hint for n in x.meta["val"].shape]
            axes = [axes] if isinstance(axes, int) else list(axes or ())
            if axes in ([-1], [len(shape) - 1]):
                yield Call(str(call.target), shape, axes, bool(keepdim), is_buffer=True)
                if not keepdim or len(shape) > 4:
                    continue
            yield Call(str(call.target), shape, axes, bool(keepdim), is_buffer=False)


def partitioned(program):
    """What the real partitioner leaves to the CPU, and the kernels as the runtime gets them."""
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.backends.vulkan.serialization import vulkan_graph_serialize as serialized
    from executorch.exir import to_edge_transform_and_lower

    edge = to_edge_transform_and_lower(program, partitioner=[VulkanPartitioner()])
    module = edge.exported_program().graph_module
    names = [getattr(node.target, "__name__", "") for node in module.graph.nodes]
    calls = []
    for node in module.graph.find_nodes(op="get_attr"):
        stored = serialized.extract_vk_flatbuffer(getattr(module, node.target).processed_bytes)
        graph = serialized.flatbuffer_to_vk_graph(stored)
        calls += [_stored_call(graph, call) for call in graph.chain if call.name in KERNELS]
    return [name for name in names if name.startswith(("aten.", "dim_order_ops."))], calls


def _stored_call(graph, call):
    x, axes, keepdim = (graph.values[index].value for index in call.args[:3])
    listed = [axes.int_val] if hasattr(axes, "int_val") else getattr(axes, "items", [])
    is_buffer, packed = x.storage_type.name == "BUFFER", int(x.memory_layout)
    return Call(call.name, x.dims, listed, keepdim.bool_val, is_buffer, packed)
