"""`axisfold optimize` for a .pt2 file."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from axisfold.api.other_libraries import from_torch
from axisfold.errors import InvalidValueError
from axisfold.frontends.feeds import Dims, given_extents
from axisfold.frontends.loading import FilePath, ModelError, reported_as
from axisfold.frontends.optimizing import Optimized, compare_outputs
from axisfold.frontends.torch.executorch.rewriting import rewritten
from axisfold.frontends.torch.program import Program, quiet_pytorch
from axisfold.tensors.values import Values


def optimize(path: FilePath, feeds: Mapping[str, Values], dims: Dims, check: bool) -> Optimized:
    program = Program(path, fused=None)
    given_extents(program.inputs, feeds, dims)
    with quiet_pytorch(), reported_as(f"PyTorch cannot rewrite {path}"):
        result, changes = rewritten(program.exported)
        saved = io.BytesIO(b"" if changes else Path(path).read_bytes())
        if changes:
            result.example_inputs = program.exported.example_inputs
            torch.export.save(result, saved, extra_files=program.extra_files)
    agreement = None
    if check:
        try:
            arguments = program.arguments(feeds, dims)
            expected = _outputs(program.module, arguments, program.failure)
        except InvalidValueError as error:
            raise ModelError(f"{error} (--no-check rewrites it without running it)") from error
        failure = "PyTorch cannot run the rewritten program"
        # What was saved, with buffers of its own, since the first run may have changed the others.
        with quiet_pytorch(), reported_as(failure):
            module = torch.export.load(io.BytesIO(saved.getvalue())).module()
        difference = compare_outputs(_outputs(module, arguments, failure), expected)
        agreement = f"Both programs ran in PyTorch, and differ by {difference:.3g} at most."
    return Optimized(changes, lambda file: file.write(saved.getvalue()), agreement)


def _outputs(module: Any, arguments: list[Any], failure: str) -> dict[str, Any]:
    """By their numbers. Each run has the same random numbers, and inputs that it may write to."""
    copies = [each.clone() if isinstance(each, torch.Tensor) else each for each in arguments]
    interpreter = torch.fx.Interpreter(module)
    interpreter.extra_traceback = False
    with reported_as(failure), torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        results = tree_leaves(interpreter.run(*copies, enable_io_processing=False))
        return {str(number): _as_values(each) for number, each in enumerate(results)}


def _as_values(result: Any) -> Any:
    if not isinstance(result, torch.Tensor):
        return result
    return from_torch(torch.view_as_real(result) if result.is_complex() else result.detach())
