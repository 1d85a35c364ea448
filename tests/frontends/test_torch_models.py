"""Whole PyTorch models, through `torch.compile`, `lower` and .pt2 files."""

import pytest
import torch

from axisfold.frontends.models import find_reductions
from axisfold.frontends.torch import lower
from frontends import torch_models
from frontends.torch_models import Calling, sample

#: The input's shape, and the reductions in the model.
MODELS = {
    "resnet18": ((1, 3, 64, 64), 1),
    "mobilenet_v3": ((1, 3, 64, 64), 10),
    "transformer": ((2, 7, 32), 10),
}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.manual_seed(0)
    torch.compiler.reset()


def compiled(model, device, **options):
    return torch.compile(model, backend="axisfold", options={"device": device.name}, **options)


def check(candidate, model, x, device, reductions):
    before = device.counters.dispatches
    with torch.no_grad():
        torch.testing.assert_close(candidate(x), model(x), rtol=1e-4, atol=1e-4)
    assert device.counters.dispatches - before >= reductions


def check_model(name, way, device):
    (shape, reductions), model = MODELS[name], getattr(torch_models, name)().eval()
    x = sample(*shape)
    if way == "compile":
        candidate = compiled(model, device)
    else:
        candidate = lower(torch.export.export(model, (x,)), device)
    check(candidate, model, x, device, reductions)


@pytest.mark.parametrize(
    ("name", "way"),
    [
        ("resnet18", "compile"),
        ("mobilenet_v3", "compile"),
        ("transformer", "compile"),
        ("transformer", "lower"),
    ],
)
def test_models_match_eager(one_device, name, way):
    check_model(name, way, one_device)


@pytest.mark.long
@pytest.mark.parametrize("way", ["compile", "lower"])
@pytest.mark.parametrize("name", MODELS)
def test_models_match_eager_on_each_runtime(device, name, way):
    check_model(name, way, device)


@pytest.mark.parametrize("mask", ["src_mask", "src_key_padding_mask"])
def test_a_fused_encoder_layer_with_a_mask(one_device, mask):
    options = {"activation": "gelu", "batch_first": True, "norm_first": True}
    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, **options).eval()
    hidden = torch.ones(7 if mask == "src_mask" else 2, 7, dtype=torch.bool).triu(3)
    model = Calling(lambda x: layer(x, **{mask: hidden}))
    check(compiled(model, one_device), model, sample(2, 7, 32), one_device, reductions=2)


def test_dynamic_shapes_compile_once(one_device):
    model = Calling(lambda x: x.softmax(-1).mean(0))
    candidate = compiled(model, one_device, dynamic=True)
    check(candidate, model, sample(3, 8), one_device, reductions=3)
    with torch.compiler.set_stance("fail_on_recompile"):
        check(candidate, model, sample(5, 9), one_device, reductions=3)


def test_training(one_device):
    model, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8)), sample(3, 8)
    gradients = [
        torch.autograd.grad((each(x) * x).sum(), list(model.parameters()))
        for each in (compiled(model, one_device), model)
    ]
    torch.testing.assert_close(*gradients)


def test_compile_warns_of_what_it_leaves(one_device):
    model = Calling(lambda x: torch.linalg.vector_norm(x, 0))
    with pytest.warns(UserWarning, match="stays in PyTorch: ord must be positive"):
        check(compiled(model, one_device), model, sample(3, 8), one_device, reductions=0)


def test_control_flow_and_shapes_from_data(one_device):
    def function(x):
        return torch.cond(x[x > 0].sum() > 1, lambda v: v.amax(1), lambda v: v.amin(1), (x,))

    lowered = lower(torch.export.export(Calling(function), (sample(3, 8),)), one_device)
    assert len(lowered.delegated) == 3
    for x in (sample(3, 8), -sample(3, 8).abs()):
        check(lowered, Calling(function), x, one_device, reductions=2)


def test_a_saved_program_with_open_extents(one_device, tmp_path):
    model, path = Calling(lambda x: x.flatten().mean() + x.amax(1)), tmp_path / "model.pt2"
    extents = {0: torch.export.Dim("rows"), 1: torch.export.Dim("columns")}
    program = torch.export.export(model, (sample(3, 8),), dynamic_shapes=[extents])
    check(lower(program, one_device), model, sample(5, 9), one_device, reductions=2)
    torch.export.save(program, path)
    assert [node.shape for node in find_reductions(path)] == [(24,), (3, 8)]
    assert [node.shape for node in find_reductions(path, {"batch": 5})] == [(40,), (5, 8)]
    assert [node.shape for node in find_reductions(path, {"x:1": 2})] == [(6,), (3, 2)]


def test_a_saved_program_with_a_derived_extent_defaults_to_its_example_shape(tmp_path):
    model, extents = Calling(lambda x: x.sum(0)), [{0: 2 * torch.export.Dim("half")}]
    program = torch.export.export(model, (sample(6, 3),), dynamic_shapes=extents)
    torch.export.save(program, tmp_path / "model.pt2")
    assert [node.shape for node in find_reductions(tmp_path / "model.pt2")] == [(6, 3)]


@pytest.mark.long
@pytest.mark.parametrize("name", MODELS)
def test_executorch_edge_programs(one_device, name):
    exir = pytest.importorskip("executorch.exir")
    (shape, reductions), model = MODELS[name], getattr(torch_models, name)().eval()
    x = sample(*shape)
    edge = exir.to_edge(torch.export.export(model, (x,)))
    for program in (edge, edge.exported_program()):
        check(lower(program, one_device), model, x, one_device, reductions)
    fused = lower(edge, one_device, fused=True)
    assert sum(node.is_fused for node in fused.delegated) == (7 if name == "transformer" else 0)
    check(fused, model, x, one_device, len(fused.delegated))
