"""Each ATen reduction, lowered, against eager PyTorch."""

import pytest
import torch
from torch.nn import functional

import axisfold as af
from axisfold.frontends.torch import lower
from frontends.torch_models import Calling, sample
from support.names import axis_subsets

SHAPE = (2, 4, 3, 5)


def check(function, x, device):
    """Returns the lowered module, every one of whose reductions ran on the device."""
    lowered = lower(torch.export.export(Calling(function), (x,)), device)
    before = device.counters.dispatches
    torch.testing.assert_close(lowered(x), function(x), equal_nan=True)
    assert lowered.refusals == {}
    assert device.counters.dispatches - before >= len(lowered.delegated)
    return lowered


def every_subset(x):
    return [
        reduction(x, axes, keepdim)
        for reduction in (torch.mean, torch.sum, torch.amax)
        for axes in axis_subsets(4)[1:]
        for keepdim in (False, True)
    ]


def test_every_subset_of_axes(one_device):
    assert len(check(every_subset, sample(*SHAPE), one_device).delegated) == 90


@pytest.mark.long
def test_every_subset_of_axes_on_each_runtime(device):
    assert len(check(every_subset, sample(*SHAPE), device).delegated) == 90


#: The input's dtype, and calls that hold one reduction each.
GROUPS = {
    "totals": (
        torch.float32,
        lambda x: [
            *(x.sum(), x.sum([]), x.mean(), x.prod(1), x.nansum(-1), x.nanmean(-1)),
            *(x.logsumexp((1, 3)), x.count_nonzero(), x.count_nonzero((0, 1))),
        ],
    ),
    "extremes": (
        torch.float32,
        lambda x: [
            *(
                x.max(),
                x.amin([]),
                tuple(x.min(1)),
                tuple(x.max(-1, True)),
                tuple(x.aminmax(dim=2)),
            ),
            *(x.argmax(), x.argmin(1), x.argmax(keepdim=True)),
        ],
    ),
    "spreads": (
        torch.float32,
        lambda x: [
            *(x.var(), x.var(1, False), x.std((2, 3), correction=2)),
            *(torch.var_mean(x, (1, 2), keepdim=True), torch.std_mean(x, False)),
        ],
    ),
    "norms": (
        torch.float32,
        lambda x: [
            *(x.norm(), x.norm(1, 1), torch.linalg.vector_norm(x, torch.inf, (0, 2))),
            functional.normalize(x),
        ],
    ),
    "pools": (
        torch.float32,
        lambda x: [
            functional.adaptive_avg_pool2d(x, 1),
            functional.adaptive_avg_pool2d(x.to(memory_format=torch.channels_last), 1).flatten(1),
            functional.adaptive_avg_pool1d(x[0], 1),
            functional.adaptive_avg_pool3d(x, 1),
            functional.adaptive_max_pool2d(x, 1, return_indices=True),
            torch.ops.aten._adaptive_avg_pool2d(x, (1, 1)),
        ],
    ),
    "views, scalars and nothing": (
        torch.float32,
        lambda x: [
            *(x.transpose(1, 3)[:, ::2].sum(1), x[:, :1].expand(SHAPE).amax(1)),
            *(x[0, 0, 0, 0].sum(-1), x[0, 0, 0, 0].argmax(0), x[:0].sum(0), x[:0].mean(0)),
        ],
    ),
    "integers": (torch.int32, lambda x: [x.sum(1), x.prod(0), x.sum(1, dtype=torch.int16)]),
    "bytes": (torch.uint8, lambda x: [x.sum(1), x.any(1), x.mean(1, dtype=torch.float32)]),
    "truth": (torch.bool, lambda x: [x.any(), x.any((0, 2)), x.any(()), x.all(0), x.sum(1)]),
    "float16": (torch.float16, lambda x: [x.mean(1), x.sum(1, dtype=torch.float32)]),
    "bfloat16": (torch.bfloat16, lambda x: [x.mean(1), x.amax(1)]),
}


@pytest.mark.parametrize("name", GROUPS)
def test_operators(one_device, name):
    dtype, function = GROUPS[name]
    x = sample(*SHAPE, dtype=dtype)
    assert len(check(function, x, one_device).delegated) == len(function(x))


def test_the_reductions_inside_other_operators(one_device):
    def function(x):
        return x.softmax(1), functional.layer_norm(x, (5,)), functional.group_norm(x, 2)

    delegated = check(function, sample(*SHAPE), one_device).delegated
    assert [node.ops for node in delegated] == [("max",), ("sum",), *[("var", "mean")] * 2]


def test_what_is_no_reduction_stays(one_device):
    def function(x):
        return functional.adaptive_avg_pool2d(x, (1, 2)), torch.max(x, -x), x.cumsum(1)

    assert check(function, sample(*SHAPE), one_device).delegated == []


def test_a_refused_node_stays_in_pytorch(one_device):
    def function(x):
        return x.double().sum(1), torch.linalg.vector_norm(x, 0), (x * 1j).sum(), x.mean(1)

    x = sample(*SHAPE)
    lowered = lower(
        torch.export.export(Calling(function), (x,)), one_device.restricted(float64=False)
    )
    torch.testing.assert_close(lowered(x), function(x))
    assert [node.ops for node in lowered.delegated] == [("mean",)]
    for reason, cause in zip(lowered.refusals.values(), ["float64", "ord", "complex"], strict=True):
        assert cause in reason


def test_gradients_pass_through(one_device):
    def function(x):
        return x.max(1).values.sum() + torch.var_mean(x, 2)[0].sum() + x.argmax()

    x = sample(*SHAPE).requires_grad_()
    lowered = check(function, x, one_device)
    torch.testing.assert_close(*(torch.autograd.grad(f(x), x) for f in (lowered, function)))


def test_lower_takes_no_plain_module():
    with pytest.raises(af.InvalidValueError, match="not a Softmax"):
        lower(torch.nn.Softmax(1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_pool_points_to_the_last_nan_and_the_first_of_equal_numbers(one_device, dtype):
    x = torch.zeros(1, 3, 4, 5, dtype=dtype)
    x[0, 0, 0, 0] = x[0, 1, 1, 2] = x[0, 1, 3, 1] = torch.nan
    x[0, 2, 1, 1] = x[0, 2, 2, 2] = torch.inf
    check(lambda x: functional.adaptive_max_pool2d(x, 1, return_indices=True), x, one_device)
