"""The two ways in: a backend for `torch.compile`, and `lower` for exported programs."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd

from axisfold.engine.devices import discovery
from axisfold.engine.devices.device import Device
from axisfold.errors import InvalidValueError
from axisfold.frontends.torch.decomposing import decomposed, opening_decompositions
from axisfold.frontends.torch.delegation import delegate, warn_of_refusal
from axisfold.tensors.flags import as_flag


class Lowered(torch.nn.Module):  # type: ignore[misc]
    """Made by `lower`. Call it as the model was called.

    `delegated` lists the nodes that run on `device`. `refusals` has the reason for each other.
    """

    def __init__(self, module: Any, device: Device, fused: bool = False) -> None:
        super().__init__()
        self.module, self.device = module, device
        self.delegated, self.refusals = delegate(module, device, fused)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)


def lower(
    exported_program: Any, device: Device | str | None = None, *, fused: bool = False
) -> Lowered:
    """A module that runs a `torch.export` or ExecuTorch edge program, with its reductions here.

    With `fused`, softmax, the norms, top-k, scans and whole-map pools are each delegated whole.
    """
    if not any(hasattr(exported_program, name) for name in ("graph_signature", "exported_program")):
        raise InvalidValueError(
            "lower takes what torch.export.export or ExecuTorch's to_edge returns, "
            f"not a {type(exported_program).__name__}"
        )
    program = decomposed(exported_program, fused, for_gradients=True)
    return Lowered(program.module(), discovery.device(device), fused)


def backend(
    module: Any,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Any:
    """`torch.compile(model, backend="axisfold", options={"device": "vulkan", "fused": True})`.

    It has no modes.
    """
    rest = dict(options or {})
    device, fused = (
        discovery.device(rest.pop("device", None)),
        as_flag("fused", rest.pop("fused", False)),
    )
    if rest:
        raise InvalidValueError(
            f"the axisfold backend's options are 'device' and 'fused', not {min(rest)!r}"
        )

    def compile_graph(graph: Any, inputs: Sequence[Any]) -> Any:
        _, refusals = delegate(graph, device, fused)
        for name, reason in refusals.items():
            warn_of_refusal(name, reason)
        return make_boxed_func(graph.forward)

    compiler = aot_autograd(fw_compiler=compile_graph, decompositions=opening_decompositions(fused))
    return compiler(module, example_inputs)
