"""The same checks under tools that watch the kernels, and with other subgroup sizes."""

import re

import pytest

import axisfold as af
from support.drawing import draw_case
from support.machine import missing
from support.names import STRATEGIES
from support.processes import TESTS, replay, run_python
from support.sweeps import sweep
from support.tools import VALIDATION, assert_silent

#: Rows, columns, several outputs to a word, and textures. None fills its last workgroup.
WALKS = [
    {"data": (5, 1031), "axis": 1},
    {"data": (301, 20), "axis": 0},
    {"data": (7, 9, 33), "axis": (0, 2), "of": "float16"},
    {"data": (2, 9, 7, 10), "axis": (1, 3), "layout": "tflite-texture2d"},
]


#: The paths of large jobs. The tools need some time for each of these elements.
LARGE_JOBS = [
    {"op": op, "data": data, "axis": axis, "of": of, "schedule": kind}
    for kind in ("merging", "trips")
    for op, data, axis, of in [("var", (3, 4001), 1, "float16"), ("argmax", (601, 21), 0, "int8")]
]


#: Second inputs that end before x does, are narrower than it, or lie in a texture.
SEVERAL_INPUTS = [
    {"op": "mean", "data": (5, 1031), "axis": 1, "where": (1031,), "strategy": "split"},
    {"op": "vecdot", "data": (301, 21), "axis": 0, "other": {"data": (301,), "of": "int8"}},
    {"op": "var", "data": (3, 4001), "axis": 1, "where": (3, 4001), "schedule": "trips"},
    {
        "op": "average",
        "data": (7, 9, 3),
        "axis": (0, 1),
        "where": (7, 9, 1),
        "weights": {"data": (1, 9, 3), "layout": "image"},
    },
]


def cases_under(strategy, ops):
    return [{"op": op, "strategy": strategy, **walk} for op in ops for walk in WALKS]


def drawn_cases(tool, batch, count):
    return [draw_case(f"{tool} {batch} {number}", most_elements=3000) for number in range(count)]


@pytest.mark.runtime("opencl")
@pytest.mark.parametrize("strategy", ["serial", "workgroup", "split"])
def test_oclgrind_finds_no_race_and_no_stray_access(oclgrind, strategy):
    assert_silent(oclgrind(cases_under(strategy, ("max", "var"))))


@pytest.mark.runtime("opencl")
def test_oclgrind_on_the_paths_of_large_jobs(oclgrind):
    assert_silent(oclgrind(LARGE_JOBS))


@pytest.mark.runtime("opencl")
def test_oclgrind_on_several_inputs(oclgrind):
    assert_silent(oclgrind(SEVERAL_INPUTS))


@pytest.mark.runtime("opencl")
def test_carries_survive_oclgrinds_optimizer(oclgrind):
    case = {"op": "sum", "data": (33, 37), "axis": 0, "of": "int8"}
    assert_silent(oclgrind([case], OCLGRIND_BUILD_OPTIONS=""))


@pytest.mark.runtime("opencl")
@sweep(1, batch=range(20))
def test_oclgrind_on_random_cases(oclgrind, batch):
    assert_silent(oclgrind(drawn_cases("oclgrind", batch, 25)))


@pytest.mark.runtime("vulkan")
def test_vulkan_validation_under_every_strategy(validated_device):
    cases = [case for strategy in STRATEGIES for case in cases_under(strategy, ("max",))]
    cases += LARGE_JOBS + SEVERAL_INPUTS + drawn_cases("layer", 0, 15)
    assert_silent(replay(validated_device, cases, **VALIDATION))


@pytest.mark.runtime("vulkan")
def test_vulkan_validation_with_buffer_addresses(validated_device):
    with_addresses = VALIDATION | {"AXISFOLD_VULKAN_ADDRESSES": "1"}
    cases = cases_under("split", ("max",)) + LARGE_JOBS + SEVERAL_INPUTS
    assert_silent(replay(validated_device, cases, **with_addresses))


@pytest.mark.runtime("vulkan")
@pytest.mark.parametrize(
    "part",
    ["api/test_residency.py", "api/test_graphs.py", pytest.param(".", marks=pytest.mark.long)],
)
def test_vulkan_validation_of_the_suite(validated_device, part):
    """Chained calls and reused memory are where a barrier would be missing."""
    options = ["--devices", validated_device, "--capture=no", "-p", "no:cacheprovider"]
    folders = [TESTS / "api", TESTS / "reductions"] if part == "." else [TESTS / part]
    only_vulkan = ["-k", f"{validated_device} and not test_instrumented"]
    output = run_python("-m", "pytest", *map(str, folders), *options, *only_vulkan, **VALIDATION)
    assert not re.findall(r".*(?:Validation (?:Error|Warning)|VUID-|SYNC-HAZARD).*", output)[:3]


@sweep(2, long=2, size=[4, 8])
@pytest.mark.parametrize(
    "api", [pytest.param(api, marks=pytest.mark.runtime(api)) for api in ("webgpu", "vulkan")]
)
def test_subgroup_sizes(api, size, long):
    software = [each for each in af.devices() if each.api == api and "llvmpipe" in each.description]
    if not software:
        missing("lavapipe is not installed; install mesa-vulkan-drivers")
    cases = cases_under("subgroup", ("sum", "argmax")) + drawn_cases(api, size, 40 if long else 3)
    cases = [case | {"strategy": "subgroup", "limits": None} for case in cases]
    output = replay(software[0].name, cases, LP_NATIVE_VECTOR_WIDTH=str(32 * size))
    assert f"{32 * size} bits" in output.splitlines()[0]
    assert "subgroup_arithmetic=True" in output
