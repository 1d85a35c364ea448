"""ATen's softmax, norms, top-k, scans and pools, each delegated whole, against eager PyTorch."""

import json
import math

import pytest
import torch
from torch import nn
from torch.nn import functional

import axisfold as af
from axisfold.frontends.torch import load, lower
from frontends import torch_models
from frontends.torch_models import Calling, sample
from support.command import succeeds

SHAPE = (2, 4, 3, 5)


class Norms(nn.Module):
    """PyTorch's own, and those that popular models write out."""

    OPS = ("layer_norm", "rms_norm", "group_norm", "layer_norm", "rms_norm", *["layer_norm"] * 2)

    def __init__(self):
        super().__init__()
        own = (
            nn.LayerNorm((3, 5)),
            nn.RMSNorm(5),
            nn.GroupNorm(2, 4),
            nn.InstanceNorm2d(4, affine=True),
        )
        self.own = nn.ModuleList(own)
        self.gain, self.bias = nn.Parameter(torch.empty(5)), nn.Parameter(torch.empty(4, 1, 1))
        for each in self.parameters():
            each.data = sample(*each.shape) / 3

    def forward(self, x):
        wide = x.to(torch.float32)
        llama = self.gain * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(
            x.dtype
        )
        centre = x.mean(1, keepdim=True)
        convnext = (x - centre) / torch.sqrt((x - centre).pow(2).mean(1, keepdim=True) + 1e-6)
        variance, mean = torch.var_mean(x, -1, correction=0, keepdim=True)
        plain = (x - mean) * torch.rsqrt(variance + 1e-5) * self.gain
        return *(each(x) for each in self.own), llama, convnext + self.bias, plain


class Others(nn.Module):
    OPS = ("softmax", "log_softmax", "normalize", "normalize", "top_k", "cumsum", "mean", "max")

    def forward(self, x):
        return (
            *(
                x.softmax(1),
                x.log_softmax(-1),
                functional.normalize(x, 1.0),
                x / x.norm(dim=-1, keepdim=True),
            ),
            *(*x.topk(2, 1, largest=False), x.cumsum(2)),
            *(functional.avg_pool2d(x, (3, 5)), functional.max_pool2d(x, (3, 5))),
        )


def lowered(model, x, device, ops, **tolerance):
    result = lower(torch.export.export(model, (x,)), device, fused=True)
    assert result.refusals == {}
    assert sorted(node.ops[0] for node in result.delegated) == sorted(ops)
    before = device.counters.dispatches
    torch.testing.assert_close(result(x), model(x), equal_nan=True, **tolerance)
    assert device.counters.dispatches - before >= len(ops)
    return result


def gradients(candidate, x, parameters):
    x = x.clone().requires_grad_()
    total = sum((y * sample(*y.shape)).sum() for y in candidate(x) if y.is_floating_point())
    return torch.autograd.grad(total, [x, *parameters])


@pytest.mark.parametrize("kind", [Norms, Others])
def test_lower_with_gradients(one_device, kind):
    model, x = kind(), sample(*SHAPE)
    result, names = lowered(model, x, one_device, kind.OPS), dict(model.named_parameters())
    ours = gradients(result, x, [result.module.get_parameter(name) for name in names])
    torch.testing.assert_close(ours, gradients(model, x, names.values()), rtol=1e-4, atol=1e-4)


@pytest.mark.long
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("kind", [Norms, Others])
def test_compile_with_gradients(one_device, kind, dynamic):
    torch.compiler.reset()
    model, options = kind(), {"device": one_device.name, "fused": True}
    compiled = torch.compile(model, backend="axisfold", options=options, dynamic=dynamic)
    for x in (sample(*SHAPE), sample(3, *SHAPE[1:]))[: 1 + dynamic]:
        found = [gradients(each, x, model.parameters()) for each in (compiled, model)]
        torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


def test_compile_gives_each_one_dispatch_and_only_if_asked(one_device):
    model, x, counts = nn.Sequential(nn.RMSNorm(5), nn.Softmax(-1)), sample(*SHAPE), []
    for fused in (True, False):
        torch.compiler.reset()
        options, before = (
            {"device": one_device.name, "fused": fused},
            one_device.counters.dispatches,
        )
        with torch.no_grad():
            torch.testing.assert_close(
                torch.compile(model, backend="axisfold", options=options)(x), model(x)
            )
        counts.append(one_device.counters.dispatches - before)
    assert counts == [2, 3]


@pytest.mark.long
@pytest.mark.parametrize("kind", [Norms, Others])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_each_runtime_and_dtype(device, kind, dtype):
    # Eager PyTorch rounds after each operator of a written-out norm.
    error = max(1e-5, 8 * torch.finfo(dtype).eps)
    lowered(kind().to(dtype), sample(*SHAPE, dtype=dtype), device, kind.OPS, rtol=error, atol=error)


@pytest.mark.long
def test_a_transformer(device):
    torch.manual_seed(0)
    ops = ["softmax", "layer_norm", "layer_norm"] * 2 + ["log_softmax"]
    lowered(torch_models.transformer().eval(), sample(2, 7, 32), device, ops, rtol=1e-4, atol=1e-4)


@pytest.mark.long
def test_edges(one_device):
    def function(x):
        hidden = x.masked_fill(torch.arange(3)[:, None] > 0, -math.inf)
        last = functional.group_norm(x.contiguous(memory_format=torch.channels_last), 2)
        return (
            torch.ops.aten._safe_softmax(hidden, -1),
            last.permute(0, 2, 3, 1).view(2, -1),
            functional.rms_norm(x.half() * 1e-3, (5,)),
            (x - x.mean(-1, True)) / (x.var(-1, False, True) + 1e-5).sqrt(),
            (x > 0).cumsum(1),
            functional.avg_pool2d(x, (5, 7), padding=1),
            functional.avg_pool2d(x, (3, 5), divisor_override=2),
            *functional.max_pool3d(x, SHAPE[1:], return_indices=True),
            *(functional.avg_pool2d(x, (3, 4)), functional.max_pool2d(x, 2)),
        )

    ops = "softmax", "group_norm", "rms_norm", "layer_norm", "cumsum", "mean", "mean", "max"
    lowered(Calling(function), sample(*SHAPE), one_device, ops)


@pytest.mark.long
def test_the_gradient_of_top_k_goes_to_the_elements_that_it_chose(one_device):
    model, x = Calling(lambda x: tuple(x.topk(3, sorted=False))), torch.ones(40, requires_grad=True)
    values, indices = lower(torch.export.export(model, (x,)), one_device, fused=True)(x)
    (gradient,) = torch.autograd.grad(values, x, torch.tensor([1.0, 2, 3]))
    assert indices.tolist() == [0, 1, 2]
    assert gradient.tolist() == [1, 2, 3, *[0] * 37]


@pytest.mark.long
def test_verify_allows_any_choice_among_equal_elements(one_device, tmp_path):
    model = Calling(lambda x: x.round().topk(3, sorted=False).values)
    torch.export.save(torch.export.export(model, (sample(4, 40),)), tmp_path / "model.pt2")
    assert "1 of 1" in succeeds(
        "verify", tmp_path / "model.pt2", "--fused", "--device", one_device.name
    )


@pytest.mark.long
def test_a_mean_that_is_needed_elsewhere_stays(one_device):
    def function(x):
        squares = (x * x).mean(-1, keepdim=True)
        return x * torch.rsqrt(squares + 1e-6), squares

    lowered(Calling(function), sample(*SHAPE), one_device, ["mean", "rms_norm"])


@pytest.mark.long
def test_a_saved_program(one_device, tmp_path):
    model, x, path = Norms(), sample(*SHAPE), tmp_path / "model.pt2"
    torch.export.save(torch.export.export(model, (x,)), path)
    report = json.loads(succeeds("verify", path, "--fused", "--json", "--device", one_device.name))
    assert [node["status"] for node in report["nodes"]] == ["same"] * len(Norms.OPS)
    report = json.loads(succeeds("inspect", path, "--profile", "mali", "--json"))
    flagged = [[each["kind"] for each in node["trouble"]] for node in report["nodes"]]
    assert list(filter(None, flagged)) == [["rejected"]]  # the norm over channels
    (node,) = (each for each in load(path, fused=True) if each.ops == ("group_norm",))
    torch.testing.assert_close(torch.from_numpy(node(x.numpy(), one_device)), model.own[2](x))


@pytest.mark.long
def test_open_extents_keep_their_names_given_bounds(tmp_path):
    model, path = (
        Calling(lambda x: (x.softmax(1), x.view(-1, 2).sum(1), x[:, 1:].cumsum(0))),
        tmp_path / "m.pt2",
    )
    extents = {
        0: 2 * torch.export.Dim("half", max=50),
        1: torch.export.Dim("length", min=3, max=99),
    }
    torch.export.save(
        torch.export.export(model, (sample(6, 5, 4),), dynamic_shapes=[extents]), path
    )

    def shapes(dims=None, **options):
        return [node.shape for node in load(path, dims, fused=True, **options)]

    assert shapes() == [(6, 5, 4), (60, 2), (6, 4, 4)]
    assert shapes({"batch": 8}) == [(8, 5, 4), (80, 2), (8, 4, 4)]
    assert shapes(bounds={}) == [("batch", "x:1", 4), ("2*batch*x:1", 2), ("batch", "?", 4)]
    with pytest.raises(af.InvalidValueError, match="batch cannot be 7"):
        shapes({"batch": 7})


def test_no_gradient_passes_detach_or_no_grad(one_device):
    class Stopping(nn.Linear):
        def forward(self, x):
            with torch.no_grad():
                size = (x * self.weight).norm(dim=-1, keepdim=True)
            return x * torch.rsqrt(x.detach().pow(2).mean(-1, True)) * self.weight / size, size

    model, x = Stopping(4, 3), sample(3, 4).requires_grad_()
    program = torch.export.export(model, (x,))
    before = str(program)
    result, size = lower(program, one_device, fused=True)(x)
    found = [torch.autograd.grad(y.sum(), (x, model.weight)) for y in (result, model(x)[0])]
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)
    assert not size.requires_grad and str(program) == before
