"""What the tarball holds, and the tools that its users put it through."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from export.npm.project import JS, run
from export.paths import EXAMPLES

#: About twice its size, so that a kernel that balloons is noticed.
MOST_TARBALL_BYTES = 4 << 20

TYPED_USE = """
import { argmax, download, load, sum, topK } from "axisfold";
declare const device: GPUDevice, buffer: GPUBuffer, encoder: GPUCommandEncoder;

const sums: Float32Array = (await sum(device, { data: new Float32Array(2), shape: [2] })).data;
const places: Int32Array = (await argmax(device, { data: sums, shape: [1] })).data;
const best: GPUBuffer = (await topK(device, { data: buffer, shape: [9] }, { k: 2 })).indices.data;
const kernel = await load("pooling/", device);
const x = { data: best, shape: [places[0]] };
const [means] = kernel.encode(encoder, { x }, kernel.createResults(x));
const first: number = (await download(device, await sum(device, means))).data[0];
await sum(device, (await kernel.run(x))[0]);
const wide: bigint = (await kernel.run<BigInt64Array>(x))[0].data[first];
const image: GPUTexture = kernel.encode(encoder, x, kernel.createResults<GPUTexture>(x))[0].data;
// @ts-expect-error
await sum(device, x, { keepDims: true });
"""

BUNDLED_USE = """
import { sum } from "./node_modules/axisfold/dist/index.js";
export const add = (device, x) => sum(device, x, { axis: 0 });
"""


def test_it_imports_in_node_and_depends_on_nothing(project):
    script = """
        const [af, tfjs] = [await import("axisfold"), await import("axisfold/tfjs")];
        const refusal = await af.sum(undefined, {}).catch((error) => error.message);
        console.log(JSON.stringify([Object.keys(af), Object.keys(tfjs), refusal]));"""
    names, tfjs, refusal = json.loads(run("node", "--input-type=module", "-e", script, cwd=project))
    assert " ".join(names) == (
        "argmax argmin cumsum download layerNorm load loadBundle logsumexp max mean min release "
        "requestDevice softmax sum topK variance"
    )
    assert (tfjs, refusal) == (["registerKernels"], "sum: the device must be a GPUDevice")
    assert [each.name for each in project.glob("node_modules/[!.]*")] == ["axisfold"]
    assert next(project.glob("*.tgz")).stat().st_size < MOST_TARBALL_BYTES


def test_its_types_serve_a_typescript_project(project):
    (project / "use.ts").write_text(TYPED_USE)
    flags = ("--noEmit", "--strict", "--module", "nodenext", "--target", "es2022")
    assert run(JS / "node_modules/.bin/tsc", *flags, "use.ts", cwd=project) == ""


@pytest.mark.long
def test_a_bundler_keeps_the_kernels_of_only_the_ops_in_use(page, project):
    (project / "use.js").write_text(BUNDLED_USE)
    run(JS / "node_modules/.bin/rollup", "use.js", "--dir", "built", cwd=project)
    assert {each.name.split("-")[0] for each in (project / "built").iterdir()} == {"use.js", "sum"}
    script = "return (await import('/project/built/use.js')).add(device, x);"
    assert page.evaluate(script, x=np.float32([[1, 2], [3, 4]])).tolist() == [4, 6]


def test_every_shape_within_a_binding_has_a_kernel(project, long):
    script = shutil.copy(Path(__file__).with_name("every-shape.js"), project)
    assert json.loads(run("node", script, "5000" if long else "250")) == {
        "unused": [],
        "refused": [],
    }


def test_the_example_host_is_current(project):
    built, committed = project / "example-host.js", EXAMPLES / "browser/bundle.js"
    assert built.read_text() == committed.read_text(), "run `npm run example-host` in js/"


def test_the_lock_file_names_no_registry():
    packages = json.loads((JS / "package-lock.json").read_text())["packages"]
    assert [name for name, each in packages.items() if "resolved" in each] == []
