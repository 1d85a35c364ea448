"""Generated GLSL passes the reference tools, which are stricter than drivers."""

import subprocess

import pytest

import axisfold as af
from support.drawing import draw_case
from support.machine import find_program, open_device
from support.names import OPS, STRATEGIES
from support.operands import specs
from support.sweeps import sweep

PLAN_OPTIONS = ("layout", "keepdims", "last", "ddof", "correction", "ord", "initial")


def assert_accepted(*command):
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


def assert_valid_glsl(plan, folder):
    glslang = find_program("glslangValidator", "glslang-tools")
    source, binary = folder / "shader.comp", folder / "shader.spv"
    for text in plan.sources("gles"):
        assert text.startswith("#version 310 es\n")
        source.write_text(text)
        assert_accepted(glslang, source)
    for text in plan.sources("vulkan"):
        source.write_text(text)
        assert_accepted(glslang, "--target-env", "vulkan1.1", source, "-o", binary)
        assert_accepted(
            find_program("spirv-val", "spirv-tools"), "--target-env", "vulkan1.1", binary
        )


@sweep(23, op=OPS, strategy=STRATEGIES, dtype=("float32", "float16", "int8", "int64"))
def test_every_function(op, strategy, dtype, tmp_path):
    plan = af.plan(op, (37, 1031), dtype, 1, profile="apple", strategy=strategy)
    assert_valid_glsl(plan, tmp_path)


def is_plannable(case):
    dtypes = [case["of"], *(spec.dtype.name for spec in specs(case).values())]
    is_refused = case["of"] == "bool" and "ptp" in case["op"]
    return "float64" not in dtypes and not is_refused and 0 not in case["data"]


@sweep(16, number=[n for n in range(600) if is_plannable(draw_case(f"glsl {n}"))])
def test_random_plan(number, tmp_path):
    case = draw_case(f"glsl {number}")
    options = {name: case[name] for name in PLAN_OPTIONS if name in case}
    options |= {name: af.Quant(*case[name]) for name in ("quant", "out_quant") if name in case}
    options |= {"out_dtype": case.get("dtype"), **specs(case)}
    problem = case["op"], case["data"], case["of"], case["axis"]
    plan = af.plan(*problem, profile="apple", strategy=case["strategy"], **options)
    assert_valid_glsl(plan, tmp_path)


@pytest.mark.runtime("vulkan")
def test_float64_never_becomes_glsl_es():
    device = open_device("vulkan")
    with pytest.raises(af.UnsupportedError, match="float64"):
        af.plan("sum", (9,), "float64", device=device).source("gles")
