"""`rewrite_for_executorch`. The tests of the real partitioner need `executorch`."""

import io
import math

import pytest
import torch
from torch.nn import functional

import axisfold as af
from axisfold.frontends.torch import rewrite_for_executorch
from axisfold.frontends.torch.executorch import rules
from axisfold.frontends.torch.executorch.forms import as_rows
from axisfold.frontends.torch.executorch.rewriting import rewritten
from frontends.executorch_rules import calls_in, partitioned, rejection
from frontends.torch_models import Calling, sample
from support.command import fails, succeeds
from support.names import axis_subsets

SHAPE = (2, 4, 3, 5)
FORMS = [(axes, keepdim) for axes in axis_subsets(4)[1:] for keepdim in (False, True)]
PLAIN = (torch.mean, torch.sum, torch.amax)


def exported(function, x, extents=None):
    return torch.export.export(Calling(function), (x,), dynamic_shapes=extents and [extents])


def check(function, x, extents=None, others=()):
    """Returns the rewritten program, whose results are equal and whose forms the runtime takes."""
    program = rewrite_for_executorch(exported(function, x, extents))
    for each in (x, *others):
        torch.testing.assert_close(program.module()(each), function(each), equal_nan=True)
    calls = list(calls_in(program))
    assert calls
    assert [(call, rejection(call)) for call in calls if rejection(call)] == []
    return program


def every_form(reductions, rank):
    return lambda x: [
        reduction(x, axes, keepdim=keepdim)
        for reduction in reductions
        for axes in axis_subsets(rank)[1:]
        for keepdim in (False, True)
    ]


def other_reductions(x):
    return [
        *(x.sum(), x.mean(), x.max(), x.min(), x.amax(), x.sum([], True), x.amin(0)),
        *(x.argmax(), x.argmin(0), x.argmax(-1, True), x.argmax(keepdim=True)),
        *(*x.max(0), *x.min(-1, True), *x.aminmax(dim=0)),
        *(x.var(), x.std(0), x.var(-1, correction=0), *torch.var_mean(x, 0, keepdim=True)),
        *(torch.linalg.vector_norm(x, order, 0) for order in (1, 2, 3, math.inf, -math.inf)),
        *((x > 2).any(0), (x > -4).all()),
    ]


def reductions_inside(x):
    return x.logsumexp(0), x.nansum(0), functional.normalize(x, dim=0), functional.mse_loss(x, -x)


def test_the_ninety_cases():
    check(every_form(PLAIN, 4), sample(*SHAPE))


@pytest.mark.long
@pytest.mark.parametrize("shape", [(7,), (3, 7), (2, 1, 5), (1, 4, 3, 5), (2, 3, 2, 4, 3)])
def test_other_ranks(shape):
    check(every_form((*PLAIN, torch.amin), len(shape)), sample(*shape))
    check(other_reductions, sample(*shape))


@pytest.mark.long
def test_other_reductions_with_open_extents_ties_and_special_values():
    ties, special = sample(5, 4, 2, 5).round(), sample(3, 4, 6, 5)
    special[0, 0, 0, 0], special[2, 1, 1, 1], special[2, 2, 2, 2] = math.nan, math.inf, -math.inf
    extents = {0: torch.export.Dim("batch", max=8), 2: torch.export.Dim("rows")}
    program = check(other_reductions, sample(*SHAPE), extents, (ties, special))
    assert not any(name in str(program.graph) for name in ("aten.var", "aten.max.", "aten.any"))


def test_any_and_all_of_an_open_extent_that_is_empty():
    extents = {0: torch.export.Dim("rows")}
    check(lambda x: ((x > 0).any(0), (x > 0).all()), sample(3, 4), extents, [sample(0, 4)])


def test_other_reductions():
    check(other_reductions, sample(3, 4, 5))


@pytest.mark.long
def test_only_what_holds_such_a_reduction_is_taken_apart():
    def function(x):
        x = functional.hardswish(functional.adaptive_avg_pool2d(x, 1) + x.softmax(1))
        return *reductions_inside(x), x.prod(0), x.int().sum(0), x.mean((2, 3), True)

    def operators(program):
        return {str(call.target) for call in program.graph.nodes if "aten." in str(call.target)}

    program = exported(function, sample(*SHAPE))
    before = str(program)
    result, changes = rewritten(program)
    assert str(program) == before
    torch.testing.assert_close(result.module()(sample(*SHAPE)), function(sample(*SHAPE)))
    kinds = ["logsumexp", "nansum", "linalg_vector_norm", "mse_loss"]
    assert [change.kind.split(".")[1] for change in changes] == kinds
    assert {f"aten.{name}" for name in ("hardswish.default", "softmax.int")} < operators(result)
    assert "aten.adaptive_avg_pool2d.default" in operators(result)
    assert rewritten(result)[1] == []


@pytest.mark.long
def test_inside_no_grad():
    check(torch.no_grad()(lambda x: x.logsumexp(0)), sample(*SHAPE))


def test_float16_is_rounded_once():
    x = torch.full(SHAPE, 30000, dtype=torch.float16)
    x[1] = -30000
    check(lambda x: (x.sum(), x.mean((0, 2, 3)), x.sum(-1, dtype=torch.float32)), x)


@pytest.mark.long
def test_a_variance_far_from_zero():
    check(lambda x: x.var(0), sample(64, 3) + 1e6)


@pytest.mark.long
def test_a_saved_program_keeps_its_derived_extent():
    extents, file = {0: 2 * torch.export.Dim("half", max=8)}, io.BytesIO()
    torch.export.save(exported(lambda x: x.sum((0, 2)), sample(6, 4, 3, 5), extents), file)
    program, x = rewrite_for_executorch(torch.export.load(file)), sample(10, 4, 3, 5)
    torch.testing.assert_close(program.module()(x), x.sum((0, 2)))


def test_it_takes_no_plain_module():
    with pytest.raises(af.InvalidValueError, match="not a Softmax"):
        rewrite_for_executorch(torch.nn.Softmax(1))


class Noisy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.linear = torch.nn.Linear(5, 5)

    def forward(self, x):
        self.calls += 1
        return self.linear(x.mul_(2)).mean((0, 2)) * self.calls + torch.rand(5)


@pytest.fixture
def saved(tmp_path):
    program = torch.export.export(Noisy(), (sample(*SHAPE),), dynamic_shapes=[{0: BATCH[0]}])
    torch.export.save(program, tmp_path / "model.pt2", extra_files={"note.txt": "kept"})
    return tmp_path / "model.pt2"


def test_optimize(saved):
    before, once, twice = saved.read_bytes(), saved.with_stem("once"), saved.with_stem("twice")
    text = succeeds("optimize", saved, "-o", once, "--dim", "batch=3")
    assert all(part in text for part in ["aten.mean.dim", "without keepdim", "Both programs ran"])
    extras = {"note.txt": ""}
    program = torch.export.load(once, extra_files=extras)
    assert extras == {"note.txt": "kept"} and program.state_dict["calls"] == 0
    assert not any(map(rejection, calls_in(program)))
    assert "No changes" in succeeds("optimize", once, "-o", twice)
    assert twice.read_bytes() == once.read_bytes()
    assert "it is the input" in fails("optimize", saved, "-o", saved)
    assert saved.read_bytes() == before


def test_optimize_writes_nothing_after_a_mismatch(saved, monkeypatch):
    monkeypatch.setattr(
        rules, "_reduced", lambda op, x, axes: rules._stepped("sum", x, as_rows(4, axes))
    )
    assert "nothing was written" in fails("optimize", saved, "-o", saved.with_stem("new"))
    assert list(saved.parent.iterdir()) == [saved]


@pytest.fixture
def real_partitioner():
    pytest.importorskip("executorch.backends.vulkan.partitioner.vulkan_partitioner")
    return partitioned


@pytest.mark.long
def test_the_partitioner_takes_33_of_the_ninety_as_they_are(real_partitioner):
    left, calls = real_partitioner(exported(every_form(PLAIN, 4), sample(*SHAPE)))
    assert (len(left), len(calls)) == (57, 33)
    assert sum(rejection(call) is None for call in calls) == 12


BATCH = {0: torch.export.Dim("batch", max=8), 2: torch.export.Dim("rows", max=32)}
PARTITIONED = {
    "the ninety": (every_form(PLAIN, 4), SHAPE, None),
    "a batch of one": (every_form([torch.amin], 4), (1, 4, 3, 5), None),
    "open extents": (every_form([torch.mean], 4), SHAPE, BATCH),
    "rank 1": (other_reductions, (7,), None),
    "rank 2": (other_reductions, (3, 7), None),
    "rank 3": (every_form([torch.sum], 3), (2, 3, 7), None),
    "rank 5": (every_form([torch.sum], 5), (2, 3, 2, 4, 3), None),
    "other reductions": (other_reductions, SHAPE, None),
    "other reductions, open extents": (other_reductions, SHAPE, BATCH),
    "too deep for a texture": (every_form([torch.sum], 4), (3, 9000, 2, 2), None),
    "too tall for a texture": (every_form([torch.sum], 2), (70000, 2), None),
}


@pytest.mark.long
@pytest.mark.parametrize("name", PARTITIONED)
def test_the_partitioner_takes_the_whole_program(real_partitioner, name):
    function, shape, extents = PARTITIONED[name]
    x = sample(*shape).round()  # so that long sums are exact
    left, calls = real_partitioner(check(function, x, extents))
    assert left == []
    assert len(calls) >= len(function(x)) // 2  # equal calls are merged
    assert [(call, rejection(call)) for call in calls if rejection(call)] == []
