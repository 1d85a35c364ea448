"""ONNX's own node tests, through `Backend`."""

import importlib
import pkgutil
import unittest

import numpy as np
import pytest
from onnx.backend.test.case import node as node_cases
from onnx.backend.test.runner import Runner

import axisfold as af
from axisfold.frontends.onnx import Backend
from axisfold.frontends.onnx.fused_operators import OPERATORS
from axisfold.frontends.onnx.pools import POOLS
from axisfold.frontends.onnx.translation import OPS
from support.sweeps import sweep

REDUCTIONS_IN_ONNX_1_24, FUSED_IN_ONNX_1_24 = 132, 97
REDUCTION_MODULES = ("reduce", "argm", "global")
FUSED_MODULES = (
    *("softmax", "logsoftmax", "layernormalization", "rmsnormalization", "groupnormalization"),
    *("instance_normalization", "lpnormalization", "meanvariancenormalization", "topk", "cumsum"),
    "averagepool",
)
#: Of all the pools' cases, only this one's window is the whole map.
WHOLE_MAP_POOL = "test_averagepool_2d_ceil_last_window_starts_on_pad"


def collect_cases(is_wanted):
    # A module registers its cases as it is imported. Those of all operators take far longer.
    before = len(node_cases._NodeTestCases)
    with np.errstate(all="ignore"):
        for module in pkgutil.iter_modules(node_cases.__path__):
            if is_wanted(module.name):
                importlib.import_module(f"{node_cases.__name__}.{module.name}")
    cases = node_cases._NodeTestCases[before:]
    return {case.name: case for case in cases if "_expanded" not in case.name}


REDUCTIONS = collect_cases(lambda name: name.startswith(REDUCTION_MODULES))
FUSED = collect_cases(FUSED_MODULES.__contains__)
SLIDING = {n: FUSED.pop(n) for n in list(FUSED) if "pool" in n and n != WHOLE_MAP_POOL}
CASES = REDUCTIONS | FUSED


def needs_float64(case):
    return case.data_sets[0][0][0].dtype == np.float64


def check(case, device):
    ((inputs, expected),) = case.data_sets
    if needs_float64(case) and not device.limits.float64:
        with pytest.raises(af.UnsupportedError, match="float64"):
            Backend.prepare(case.model, device)
        return
    before = device.counters.dispatches
    results = Backend.prepare(case.model, device).run(inputs)
    Runner.assert_similar_outputs(expected, results, case.rtol, case.atol)
    assert device.counters.dispatches > before or results[0].size == 0


def test_every_operator_has_cases():
    kinds = {case.model.graph.node[0].op_type for case in CASES.values()}
    without_cases = {"SimplifiedLayerNormalization", "MaxPool", "LpPool"}
    assert kinds == {*OPS, *OPERATORS, *POOLS} - without_cases
    assert len(REDUCTIONS) >= REDUCTIONS_IN_ONNX_1_24 and len(FUSED) >= FUSED_IN_ONNX_1_24


@pytest.mark.parametrize("name", CASES)
def test_all_on_one_runtime(one_device, name):
    check(CASES[name], one_device)


def test_a_pool_with_a_smaller_window_is_refused(one_device):
    for case in SLIDING.values():
        with pytest.raises(af.UnsupportedError, match="smaller than its map"):
            Backend.prepare(case.model, one_device)


@pytest.mark.long
def test_under_the_standard_runner(device):
    with np.errstate(all="ignore"):
        runner = Runner(Backend.on(device))
    names = [name for name in CASES if device.limits.float64 or not needs_float64(CASES[name])]
    runner.include(f"^({'|'.join(names)})_cpu$")
    outcome = unittest.TestResult()
    runner.test_suite.run(outcome)
    assert outcome.errors + outcome.failures == []
    assert outcome.testsRun - len(outcome.skipped) == len(names)


@sweep(12, name=list(CASES))
def test_on_each_runtime(device, name):
    check(CASES[name], device)
