"""Each kind of kernel beyond reductions, under tools that watch it."""

import pytest

from counts.cases import KINDS as COUNTS
from support.machine import open_device
from support.processes import replay
from support.tools import VALIDATION, assert_silent


def cases(check, *arguments):
    return [{"check": check, **each} for each in arguments]


#: The quick run takes the first two of each. None fills its last workgroup.
KINDS = {
    "normalize": cases(
        "support.normalizing:check_normalized",
        {"name": "softmax", "x": (5, 197), "of": "float16", "strategy": "workgroup"},
        {"name": "layer_norm", "x": (301, 7), "axes": 0, "strategy": "workgroup"},
        {"name": "rms_norm", "x": (3, 2501), "strategy": "split"},
        {
            "name": "softmax",
            "x": (2, 3001),
            "strategy": "workgroup",
            "limits": {"workgroup_size": 8},
        },
        {"name": "normalize", "x": (2, 7, 5, 10), "axes": 1, "layout": "tflite-texture2d"},
    ),
    "staged": cases(
        "support.normalizing:check_staged",
        {"name": "rms_norm", "x": (77, 13), "of": "bfloat16"},
    ),
    "expression": cases(
        "support.expressions:check_function",
        *({"seed": seed, "most_elements": 1500} for seed in range(8)),
    ),
    "scan": cases(
        "scans.checks:check_scan",
        {"shape": (3, 5003), "axis": 1, "strategy": "workgroup", "schedule": 1},
        {"shape": (2, 2051), "axis": 1, "strategy": "split", "op": "cumprod", "exclusive": True},
        {"shape": (301, 21), "axis": 0, "strategy": "workgroup", "of": "float16", "reverse": True},
        {"shape": (5, 700), "view": "transposed", "limits": {"binding_bytes": 8192}},
        {"shape": (9, 14, 3), "axis": 1, "layout": "image"},
    ),
    "count": cases(
        "counts.cases:check",
        *(each | {"limits": {"profile": "vulkan-baseline"}} for each in COUNTS.values()),
    ),
    "select": cases(
        "order.checks:check",
        *(
            each | {"discrete": True}
            for each in [
                {"shape": (70, 3), "axis": 0, "q": 0.4, "of": "int16", "strategy": "split"},
                {"shape": (3, 301), "axis": 1, "k": 130, "kind": "ties", "strategy": "split"},
                {"shape": (5, 67), "axis": 1, "q": (0.2, 0.9), "of": "float16", "where": (67,)},
                {"shape": (5, 9), "axis": 0, "q": 0.5, "of": "uint8"},
                {"shape": (5, 7), "axis": 1, "k": 2, "of": "int8"},
                {
                    "shape": (3, 300),
                    "axis": 1,
                    "q": 0.5,
                    "of": "int64",
                    "limits": {"workgroup_size": 8},
                },
                {"shape": (2, 301), "axis": 1, "k": 3, "strategy": "serial"},
                {"shape": (5, 6, 7), "axis": 1, "k": 2, "layout": "tflite-texture2d"},
                {"shape": (5, 301), "axis": 0, "q": 0.5, "limits": {"binding_bytes": 4096}},
            ]
        ),
    ),
}


@pytest.fixture
def every_kind(long):
    return [case for own in KINDS.values() for case in (own if long else own[:2])]


@pytest.mark.runtime("opencl")
def test_oclgrind_finds_no_race_and_no_stray_access(oclgrind, every_kind):
    assert_silent(oclgrind(every_kind))


@pytest.mark.runtime("vulkan")
def test_vulkan_validation(validated_device, every_kind):
    assert_silent(replay(validated_device, every_kind, **VALIDATION))


@pytest.mark.long
@pytest.mark.runtime("webgpu")
def test_subgroups_of_four():
    own = [each | {"strategy": "subgroup"} for each in KINDS["normalize"][:2] + KINDS["scan"][:3]]
    replay(open_device("webgpu").name, own, LP_NATIVE_VECTOR_WIDTH="128")
