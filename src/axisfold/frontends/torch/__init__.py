"""PyTorch and ExecuTorch: `torch.compile(model, backend="axisfold")`, `lower` and `load`."""

from axisfold.frontends.loading import needing_extra

with needing_extra("torch"):
    from axisfold.frontends.torch.executorch.optimizing import optimize
    from axisfold.frontends.torch.executorch.rewriting import rewrite_for_executorch
    from axisfold.frontends.torch.finding import load, observe
    from axisfold.frontends.torch.finding import own_extents as own_extents
    from axisfold.frontends.torch.lowering import Lowered, backend, lower

__all__ = ["Lowered", "backend", "load", "lower", "observe", "optimize", "rewrite_for_executorch"]
