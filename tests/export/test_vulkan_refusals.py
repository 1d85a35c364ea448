"""The C host names what is wrong with a bundle, and never crashes or upsets the driver."""

import functools
import json
import operator
import random
import re
import shutil

import pytest

from export.cases import read_manifest
from export.paths import STORED
from support.sweeps import sweep

GONE = object()


def edit(folder, path: str, value) -> None:
    manifest = read_manifest(folder)
    *way, last = (int(each) if each.isdecimal() else each for each in path.split("."))
    holder = functools.reduce(operator.getitem, way, manifest)
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.fixture
def copy(tmp_path):
    """It has three inputs, of which the first is a texture, and two dispatches."""
    return shutil.copytree(STORED / "v2" / "vulkan", tmp_path / "copy")


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("version", 0, "version 0"),
        ("version", "2", "version is not a number"),
        ("version", 1e300, "version is 1.*not a whole number"),
        ("resources", {}, "resources is not a list"),
        ("resources", [], "does not start with inputs"),
        ("resources.0", 7, r"resources\[0\] is not an object"),
        ("resources.0.role", "\x1b[2J\x9b", r'role is "\?\[2J\?\?"'),
        ("resources.0.kind", "texture-1d", "texture-1d"),
        ("resources.0.format", "rgba32float", "but texels of"),
        ("resources.0.size", [1, 1], "has 2 items, not 3"),
        ("resources.0.size.0", 0, r"size\[0\] is 0"),
        ("resources.0.tensor.bytes", 1 << 40, "tensor.bytes is 1099511627776"),
        ("resources.1.bytes", -16, "bytes is -16"),
        ("resources.1.bytes", 1001, "multiple of 16"),
        ("resources.1.bytes", 1 << 50, "requirement of buffer_bytes"),
        ("resources.3.tensor.dtype", "float128", "float128"),
        ("resources.3.tensor.shape", [1 << 30], "does not suit its shape"),
        ("resources.4.role", "input", "out of order"),
        ("resources.4.role", "constant", 'has no "words"'),
        ("requires.features", ["ray-tracing"], "requirement of ray-tracing"),
        ("requires.subgroup_sizes", [1024, 2048], "requirement of subgroup_sizes"),
        ("requires.limits.texture_2d", 1 << 20, "texture_2d: it uses 1048576, and the limit is"),
        ("shaders.0.spirv", "../copy/shader0.spv", "outside the bundle"),
        ("shaders.0.spirv", "/dev/zero", "outside the bundle"),
        ("shaders.0.spirv", "..", "outside the bundle"),
        ("shaders.0.spirv", "shader0.spv\0", "cannot read"),
        ("shaders.0.spirv", "shader0.comp", "not a whole SPIR-V module"),
        ("shaders.0.spirv", "shader1.spv", "does not match shader1.spv"),
        ("shaders.0.entry", "mainly", "entry does not match"),
        ("shaders.0.workgroup_size.0", 2, "workgroup_size does not match"),
        ("shaders.0.bindings.0.binding", 1, "binding 1, which is taken"),
        ("shaders.0.bindings.0.binding", 9, "bindings does not match"),
        ("shaders.0.bindings.0.access", "write", "bindings does not match"),
        ("shaders.0.bindings.1", GONE, "bindings does not match"),
        ("shaders.0.arguments.bytes", 4, "arguments does not match"),
        ("shaders.0.arguments.bytes", 1 << 32, "not whole words up to"),
        ("dispatches", GONE, 'the manifest has no "dispatches"'),
        ("dispatches.1", GONE, "a result that no dispatch writes"),
        ("dispatches.0.shader", 2, "shader is 2, but there are only 2"),
        ("dispatches.0.groups.0", 1.5, r"groups\[0\] is 1.5"),
        ("dispatches.0.groups.0", 1 << 32, r"groups\[0\] is 4294967296"),
        ("dispatches.0.groups.1", 1 << 31, "requirement of groups_per_dimension"),
        ("dispatches.0.groups.0", "rows", '"rows", which is no dimension'),
        ("dispatches.0.arguments.0", GONE, "arguments has .* items, not"),
        ("dispatches.0.arguments.0", None, "is not a number, a name, or an operator"),
        ("dispatches.0.bindings.0", GONE, "bindings has 3 items, not 4"),
        ("dispatches.0.bindings.0.resource", 5, "resource is 5, but there are only 5"),
        ("dispatches.0.bindings.0.resource", 1, "another kind or format"),
        ("dispatches.1.bindings.1.resource", 1, "write to an input"),
        ("dispatches.1.bindings.0.offset", 256, "past its resource"),
        ("dispatches.1.bindings.0.bytes", 1 << 40, "past its resource"),
        ("dispatches.1.bindings.0.bytes", 0, "bytes is 0"),
        ("dispatches.1.bindings.0", {"resource": 4, "offset": 1, "bytes": 4}, "offset_alignment"),
        ("test", None, "no test vector"),
        ("test.inputs.0", "..\\x.bin", "outside the bundle"),
        ("test.results", [], "results has 0 items, not 1"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_a_malformed_manifest(native, copy, path, value, cause):
    edit(copy, path, value)
    assert re.fullmatch(f"error: .*{cause}.*", native.check(copy))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("manifest.json", lambda data: b"", "not valid JSON in UTF-8, at byte 0"),
        ("manifest.json", lambda data: data[:1000], "not valid JSON"),
        ("manifest.json", lambda data: data + b"\0", "not valid JSON"),
        ("manifest.json", lambda data: data.decode().encode("utf-16"), "in UTF-8"),
        ("manifest.json", lambda data: data.replace(b"null", b"NaN"), "not valid JSON"),
        ("manifest.json", lambda data: b'{"a": "\\', "not valid JSON"),
        ("manifest.json", lambda data: b'{"a": "\\ud800\\u12"}', "not valid JSON"),
        ("manifest.json", lambda data: b"[" * 100_000, "nested over 256 deep"),
        ("manifest.json", lambda data: b"[]", "the manifest is not an object"),
        ("manifest.json", lambda data: b'{"version": 1,' + data[1:], '"version" twice'),
        ("shader1.spv", lambda data: b"", "shader1.spv is not a whole"),
        ("shader1.spv", lambda data: data[:-400], "shader1.spv is not a whole"),
        ("test-input1.bin", lambda data: b"", "test-input1.bin is empty"),
        ("test-result0.bin", lambda data: b"", "test-result0.bin is cut short"),
        ("test-result0.bin", lambda data: b"\xff" * 24, "does not belong"),
    ],
)
def test_a_damaged_file(native, copy, name, change, cause):
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    assert re.fullmatch(f"error: .*{cause}.*", native.check(copy))


def test_a_manifest_as_an_editor_saves_it(native, copy):
    text = (copy / "manifest.json").read_text().replace('"version": 2', '"ver\\u0073ion": 2.0')
    (copy / "manifest.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert native.check(copy) == "ok: 3 values are right"


def paths_in(value, path=""):
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, each in items:
        yield f"{path}{key}"
        if isinstance(each, dict | list):
            yield from paths_in(each, f"{path}{key}.")


def assert_no_edit_upsets(native, folder, seed: int) -> None:
    """Each of several edits is harmless, or is refused with one line."""
    rng, original = random.Random(seed), (folder / "manifest.json").read_text()
    values = [GONE, None, True, "", "buffer", "$0", -1, 0, 1, 3, 0.5, 1 << 31, 1e30, [], [[]], {}]
    for path in rng.sample(list(paths_in(json.loads(original))), 8):
        value = rng.choice(values)
        edit(folder, path, value)
        assert re.fullmatch("(ok|error): .*", native.check(folder)), (path, value)
        (folder / "manifest.json").write_text(original)


@pytest.mark.long
@sweep(20, seed=range(1000))
def test_any_edit_of_a_manifest(native, copy, seed):
    assert_no_edit_upsets(native, copy, seed)


@pytest.mark.parametrize("arguments", [[], ["-h"], [".", "--dims", "n=1"], [".", "--dim"]])
def test_the_usage_answers_an_unknown_option(native, arguments):
    done = native.start(*arguments)
    assert done.returncode == 2 and done.stderr.startswith("usage: ")
