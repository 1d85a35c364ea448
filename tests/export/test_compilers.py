"""Generated text, through the compilers that are stricter than the drivers we run on."""

import subprocess

import pytest

from export.shaders import sample
from support.machine import find_program

#: The quick run takes two dtypes of each reducer, and one way of joining threads for each.
QUICK_STRIDE = 7
#: SPIR-V takes two processes a shader, so it is made of one in this many.
SPIRV_STRIDE = 3
#: The long run's sample is seven times as large.
LONG_SPIRV_STRIDE = 11
CONSTRUCTS = ("subgroupShuffleXor", "subgroupAdd", "atomicOr", "textureStore", "vec2u", "workspace")

COMPILE_ALL = """async (texts) => {
    const adapter = await navigator.gpu.requestAdapter();
    const device = await adapter.requestDevice({requiredFeatures: ["subgroups"]});
    const complaints = [];
    for (const code of texts) {
        const {messages} = await device.createShaderModule({code}).getCompilationInfo();
        complaints.push(messages.map(
            (each) => `${each.type}: ${each.message}\\n${code.split("\\n")[each.lineNum - 1]}`));
    }
    return complaints;
}"""


def test_chromium_has_no_complaint_about_the_wgsl(site, long):
    shaders = sample("wgsl", 1 if long else QUICK_STRIDE)
    for construct in CONSTRUCTS:
        assert any(construct in text for text in shaders), construct
    complaints = site.page.evaluate(COMPILE_ALL, list(shaders))
    rejected = {
        label: found for label, found in zip(shaders.values(), complaints, strict=True) if found
    }
    assert not rejected, f"{len(rejected)} of {len(shaders)}: {list(rejected.items())[:3]}"


def test_chromium_would_complain_of_a_barrier_that_some_threads_skip(site):
    text = """@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) thread: u32) {
        if (thread > 3u) { return; }
        workgroupBarrier();
    }"""
    (complaints,) = site.page.evaluate(COMPILE_ALL, [text])
    assert "uniform control flow" in complaints[0]


@pytest.mark.parametrize("target", ["gles", "vulkan"])
def test_glslang_and_spirv_val_accept_the_glsl(target, long, tmp_path):
    glslang = find_program("glslangValidator", "glslang-tools")
    validator = find_program("spirv-val", "spirv-tools")
    shaders = sample(target, 1 if long else QUICK_STRIDE)
    labels = {f"{number}.comp": label for number, label in enumerate(shaders.values())}
    for name, text in zip(labels, shaders, strict=True):
        (tmp_path / name).write_text(text)

    def accept(*command, label=""):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        said = done.stdout + done.stderr
        assert done.returncode == 0 and "WARNING" not in said, f"{label}\n{said}"

    if target == "gles":
        accept(glslang, *labels)  # One process, since starting glslang is most of its time.
        return
    for name, label in list(labels.items())[:: LONG_SPIRV_STRIDE if long else SPIRV_STRIDE]:
        accept(glslang, "-V", "--target-env", "vulkan1.1", "-o", "out.spv", name, label=label)
        accept(validator, "--target-env", "vulkan1.1", "out.spv", label=label)
