"""The package's ops against NumPy."""

import numpy as np
import pytest

from support import normalizing
from support.oracle import expect
from support.sweeps import sweep
from support.values import make_values

REDUCTIONS = ("sum", "mean", "min", "max", "argmin", "argmax", "variance", "logsumexp")
DTYPES = ("float32", "float16")
#: Shapes and axes that between them have every form, with long, short, odd and even extents.
ONE_RUN = [
    ((1, 50_257), (-1,)),
    ((3001, 3), (1,)),
    ((6, 5, 768), (2,)),
    ((2, 1, 33, 7, 1), (3, 2)),
    ((70_001, 3), (0,)),
    ((2, 131, 64), (-2,)),
    ((3, 5, 4, 1001), (1, 2)),
]
TWO_RUNS = [
    ((4, 24, 14, 14), (0, 2, 3)),
    ((3, 301, 2, 1, 67), (1, 4)),
    ((2, 9, 5, 11, 3), (1, 3)),
    ((150, 2, 201, 4), (0, 2)),
]
PLACES = ("host", "device")

CALL = """
    const place = (tensor) => (where === "device" ? onDevice(tensor) : tensor);
    for (const name of ["weight", "bias"]) options[name] &&= place(options[name]);
    const result = await af[op](device, place(x), options);
    for (const { data } of op === "topK" ? Object.values(result) : [result]) {
        if (data instanceof GPUBuffer !== (where === "device")) throw new Error("of another kind");
    }
    return result;
"""


def call(page, op, x, where="host", **options):
    return page.evaluate(CALL, op=op, x=x, where=where, options=options)


def normal(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).normal(0.5, 2, shape).astype(dtype)


def as_lines(x, axes):
    """With the reduced axes merged into the last."""
    axes = sorted(axis % x.ndim for axis in axes)
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    return moved.reshape(*moved.shape[: -len(axes)], -1)


def check_reduction(page, op, x, axes, where="host", **options):
    result = call(page, op, x, where, axis=axes, **options)
    if op.startswith("arg"):
        assert result.dtype == np.int32
        result = result.astype(np.int64)
    expect("var" if op == "variance" else op, x, axes, **options).assert_matches(result)


@sweep(
    16,
    long=176,
    op=REDUCTIONS,
    case=ONE_RUN + TWO_RUNS,
    dtype=DTYPES,
    where=PLACES,
    keepdims=(False, True),
)
def test_a_reduction(page, op, case, dtype, where, keepdims):
    shape, axes = case
    x = make_values("ordinary", ["var" if op == "variance" else op], shape, axes, dtype)
    check_reduction(page, op, x, axes, where, keepdims=keepdims)


@sweep(4, long=30, case=ONE_RUN + TWO_RUNS, dtype=DTYPES, where=PLACES)
def test_softmax(page, case, dtype, where):
    x, axes = normal(case[0], dtype), case[1]
    exact = normalizing.oracle("softmax", x, axes)
    normalizing.assert_close(call(page, "softmax", x, where, axis=axes), exact, axes, dtype)


@sweep(
    4,
    long=48,
    case=ONE_RUN + TWO_RUNS,
    dtype=DTYPES,
    where=PLACES,
    operands=[(), ("weight",), ("bias",), ("weight", "bias")],
    eps=(1e-5, 0.5),
)
def test_layer_norm(page, case, dtype, where, operands, eps):
    x, axes = normal(case[0], dtype), case[1]
    spread = [extent if n in np.mod(axes, x.ndim) else 1 for n, extent in enumerate(x.shape)]
    shape = [x.shape[axis] for axis in sorted(np.mod(axes, x.ndim))]
    given = {name: normal(shape, dtype, seed=len(name)) for name in operands}
    weight, bias = (
        given[name].reshape(spread).astype(float) if name in given else otherwise
        for name, otherwise in (("weight", 1), ("bias", 0))
    )
    exact = normalizing.oracle("layer_norm", x, axes, eps=eps) * weight + bias
    result = call(page, "layerNorm", x, where, axis=axes, eps=eps, **given)
    normalizing.assert_close(result, exact, axes, dtype)


@sweep(4, long=48, case=ONE_RUN, dtype=DTYPES, where=PLACES, k=(1, 50, 129, 2000), largest=(1, 0))
def test_top_k(page, case, dtype, where, k, largest):
    x, axes = normal(case[0], dtype).round(1), case[1]
    lines = as_lines(x, axes)
    k = min(k, lines.shape[-1])
    order = np.argsort(-lines if largest else lines, kind="stable")[..., :k]
    result = call(page, "topK", x, where, axis=axes, k=k, largest=bool(largest))
    place = min(np.mod(axes, x.ndim))
    for name, expected in (
        ("indices", order.astype(np.int32)),
        ("values", np.take_along_axis(lines, order, -1)),
    ):
        np.testing.assert_array_equal(result[name], np.moveaxis(expected, -1, place), strict=True)


@sweep(4, long=48, case=ONE_RUN, dtype=DTYPES, where=PLACES, reverse=(0, 1), exclusive=(0, 1))
def test_cumsum(page, case, dtype, where, reverse, exclusive):
    shape, axes = case
    x = np.random.default_rng(0).integers(-3, 4, shape).astype(dtype)  # whose sums are exact
    result = call(page, "cumsum", x, where, axis=axes, reverse=reverse, exclusive=exclusive)
    assert (result.shape, result.dtype) == (shape, dtype)
    lines, found = (as_lines(each, axes)[..., :: -1 if reverse else 1] for each in (x, result))
    exact = lines.cumsum(-1, dtype=float) - lines * exclusive
    np.testing.assert_array_equal(found, exact.astype(dtype))


@pytest.mark.long
@pytest.mark.parametrize(("dtype", "shape"), [("float32", (1 << 25,)), ("float16", (1 << 24, 4))])
def test_a_whole_binding(page, dtype, shape):
    x = np.zeros(shape, dtype)
    x[-2] = 1
    assert (call(page, "argmax", x, axis=0) == len(x) - 2).all()


def test_the_default_axes(page):
    x = np.float32([[1, 5, 3], [4, 2, 6]])
    assert call(page, "sum", x).tolist() == 21
    assert call(page, "sum", x, axis=[]).tolist() == x.tolist()
    assert call(page, "sum", x[0, 0, ...], keepdims=True).tolist() == 1
    assert call(page, "cumsum", x).tolist() == [1, 6, 9, 13, 15, 21]
    assert call(page, "topK", x, k=1)["indices"].tolist() == [[1], [2]]
    assert call(page, "topK", x[None], k=1, axis=[0, 2])["values"].tolist() == [[5], [6]]
    np.testing.assert_allclose(call(page, "softmax", x).sum(1), [1, 1], rtol=1e-6)


def test_nan_infinity_and_ddof(page):
    x = np.float32([[1, np.nan, 2], [-np.inf] * 3, [1, np.inf, 2], [3, 1, 3], [2, 2, 2]])
    for op in ("max", "argmax", "logsumexp"):
        check_reduction(page, op, x, (1,))
    for ddof in (1, 3, 4):
        check_reduction(page, "variance", x, (1,), ddof=ddof)


@pytest.mark.parametrize(("where", "dtype"), [("host", "float32"), ("device", "float16")])
def test_empty_tensors(page, where, dtype):
    x = np.zeros((3, 0), dtype)
    for op in ("sum", "mean", "variance", "logsumexp"):
        check_reduction(page, op, x, (1,), where)
    check_reduction(page, "argmax", x, (0,), where)
    assert call(page, "softmax", x, where).shape == (3, 0)
    assert call(page, "topK", np.ones((3, 2), dtype), where, k=0)["indices"].shape == (3, 0)


def test_float16_as_bits(page):
    script = """
        const bits = { ...x, data: new Uint16Array(x.data.buffer) };
        const result = await af.sum(device, bits, { axis: 1 });
        return [result, result.data.constructor.name];"""
    sums, kind = page.evaluate(script, x=np.float16([[1, 2, 0.5]]))
    assert (sums.tolist(), kind) == ([3.5], "Uint16Array")


def test_calls_at_once_keep_their_own_values(page):
    script = """
        const data = new Float32Array(90_000);
        const calls = [3, 90_000, 5, 70_001, 90_000].map((length, n) =>
            af.sum(device, { data: data.fill(n).subarray(90_000 - length), shape: [length] }));
        af.release(device);
        return Promise.all(calls);"""
    assert [each.item() for each in page.evaluate(script)] == [0, 90_000, 10, 210_003, 360_000]


def test_release_destroys_the_memory_that_was_outgrown_too(page):
    script = """
        const { Library } = await import("/project/node_modules/axisfold/dist/ops/library.js");
        const { workspace } = Library.of(device);
        const made = new Set([1e3, 1e6, 1e7].map((bytes) => workspace.scratch("growing", bytes)));
        for (let n = 0; n < 1025; n++) made.add(workspace.argumentBlock([n]).buffer);
        const alive = new Set(made);
        for (const buffer of made) buffer.destroy = () => alive.delete(buffer);
        af.release(device);
        return [made.size, alive.size];"""
    assert page.evaluate(script) == [5, 0]


def test_an_op_loads_only_its_own_kernel(page):
    page.reload()
    script = """
        await af.sum(device, x);
        const urls = performance.getEntriesByType("resource").map(({ name }) => name);
        return urls.flatMap((url) => url.match(/kernels\\/(.*)/)?.[1] ?? []);"""
    assert page.evaluate(script, x=normal(5)) == ["index.js", "sum-float32-rows.js"]


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        ("sum(device, x.data)", "x must be { data, shape }"),
        ("sum(device, {...x, data: [1, 2]})", "a typed array or on the GPU, not Array"),
        ("sum(device, {...x, shape: [2, -3]})", "an array of whole numbers, not 2,-3"),
        ("sum(device, {...x, shape: [5]})", "float32 of shape [5], needs 5 elements, not 6"),
        ("sum(device, {...onDevice(x), shape: [7]})", "has 24 bytes, and needs 28"),
        ("sum(device, onDevice(x, GPUBufferUsage.COPY_SRC))", "needs the usage STORAGE"),
        ("sum(device, {data: new Int32Array(1), shape: []})", "or float16, not Int32Array"),
        ("sum(device, {data: new Uint16Array(1), shape: []})", 'add dtype: "float16"'),
        ("sum(device, {...x, dtype: 'float16'})", "type Float16Array, not Float32Array"),
        ("sum(device, x, 1)", "the options must be an object, such as { axis }"),
        ("sum(device, x, {keepDims: true})", "no option keepDims; there are axis, keepdims"),
        ("mean(device, x, {axis: 2})", "axis 2 is out of range for a tensor of rank 2"),
        ("mean(device, x, {axis: [1, -1]})", "name one axis twice"),
        ("max(device, ones(2, 2, 2, 2, 2), {axis: [0, 2, 4]})", "make 3 separate runs"),
        ("cumsum(device, ones(2, 2, 2), {axis: [0, 2]})", "make 2 separate runs"),
        ("argmin(device, ones(2, 0), {axis: 1})", "have no elements"),
        ("softmax(device, {...onDevice(x), shape: [2 ** 25 + 1]})", "one binding holds 134217728"),
        ("variance(device, x, {ddof: '1'})", "ddof must be a number"),
        ("topK(device, x, {k: 4})", "k must be a whole number from 0 to 3, not 4"),
        ("topK(device, ones(20000), {k: 16385})", "from 0 to 16384"),
        ("layerNorm(device, x, {weight: ones(2)})", "weight has shape [2], not [3]"),
        (
            "layerNorm(device, {...onDevice(x), dtype: 'float16'}, {bias: onDevice(ones(3))})",
            "bias is float32, but must be float16",
        ),
        ("sum(device, destroyed(onDevice(x)))", "destroyed"),
    ],
)
def test_a_refusal_names_the_op_and_the_cause(page, attempt, cause):
    script = f"""
        const ones = (...shape) =>
            ({{ data: new Float32Array(shape.reduce((a, b) => a * b)).fill(1), shape }});
        const destroyed = (tensor) => tensor.data.destroy() ?? tensor;
        return refusal(() => af.{attempt});"""
    message = page.evaluate(script, x=normal((2, 3)))
    assert message.startswith(attempt.split("(")[0] + ": ") and cause in message
