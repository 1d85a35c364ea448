"""What a fused function's body may do, its dtypes, and what is refused."""

import dataclasses
import math
import pickle
import re
import types

import ml_dtypes
import numpy as np
import pytest

import axisfold as af
from axisfold.api.fused_calls import MAX_TRACES

X = np.random.default_rng(0).integers(-20, 20, (4, 6)).astype(np.float32) / 4
TABLE = np.arange(6.0)
SETTINGS = types.SimpleNamespace(table=TABLE)


def spec(*shape, of="float32"):
    return af.Spec(shape, of)


def passes(function, *arguments, profile="webgpu-baseline"):
    return len(af.fuse(function).plan(*arguments, profile=profile).passes)


def in_place(x):
    y = x - 1
    y *= 2
    total = y.sum()
    total += 1
    return y / total


def aliases(x):
    y = x + 1
    same, other = y.astype(y.dtype, copy=False), np.clip(y, None, None)
    same += 1
    other *= 3
    return y + other


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x,
        lambda x: x.T[::-1, None].squeeze(1).swapaxes(0, 1).ravel(),
        lambda x: np.moveaxis(np.expand_dims(np.flip(x, 1), 0), 0, 2) * x.shape[0] * x.ndim,
        lambda x: np.broadcast_to(x[0], (3, 6)).sum(0) + np.zeros_like(x[0]) + len(x),
        lambda x: np.diff(x, axis=0).clip(-1, None).round(),
        lambda x: np.round(x / 3, 1) + np.nan_to_num(x / (x + 1), posinf=9, neginf=-9),
        lambda x: np.add.reduce(x) + np.linalg.norm(x, axis=0) + np.ptp(x, 0),
        lambda x: np.vecdot(x, x[0]) + np.average(x, 1, weights=abs(x[1])),
        lambda x: np.nanmax(np.where(x > 0, x, np.nan), 0, initial=-1) + np.count_nonzero(x),
        lambda x: x[:, :0].sum(1) + x[:, :0].max(1, initial=3) + x.prod(1, initial=2),
        lambda x: x.var(0, ddof=1) - x.var(0) + sum(x),
        lambda x: divmod(x, 1.5)[1] + (np.float32(1) < x),
        lambda x: x.copy(order="C").flatten("C").astype("f8", casting="safe"),
        lambda x: x * isinstance(x, np.ndarray),
        in_place,
        aliases,
    ],
)
def test_numpys_spellings(function):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(af.fuse(function)(X, device="numpy"), function(X), 1e-6, 1e-6)


@pytest.mark.parametrize("gain", [1.26, np.float32(-2.5)])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, g: x * np.round(g, 1) * round(g, 1) * round(g) * sum(divmod(g, 1) + divmod(3, g)),
        lambda x, g: x * np.nan_to_num(g * np.inf, posinf=2, neginf=3) + np.clip(g, 0, a_max=1),
        lambda x, g: x + np.broadcast_to(g, (6,)) + np.reshape(g, (1, 1)) + np.ones_like(g),
        lambda x, g: x + np.isscalar(g) + 2 * isinstance(g, float) + 4 * hasattr(g, "dtype"),
        lambda x, g: x * np.abs(g).astype("int8") + np.where(g > 0, x, g),
    ],
)
def test_numpys_spellings_on_a_run_time_scalar(function, gain):
    np.testing.assert_allclose(af.fuse(function)(X, gain, device="numpy"), function(X, gain), 1e-6)


def test_a_choice_between_scalars_keeps_its_precision():
    chosen = af.fuse(lambda x, g: x * np.where(g > 0, 0.1, g))
    assert chosen(np.ones(1), 1.0, device="numpy").tolist() == [0.1]


def test_our_own_functions_and_other_fused_ones(any_device):
    centred = af.fuse(lambda x, axis: x - af.mean(x, axis, keepdims=True))

    @af.fuse
    def outer(x, floor):
        low, high = af.stats(centred(x, 1), ("min", "max"), 1)
        return af.logsumexp(x, 1) + high - low, x.max(1, where=x < 0, initial=floor), af.equal(x, 1)

    first, second, third = outer(X, -0.5, device=any_device)
    np.testing.assert_allclose(first, np.logaddexp.reduce(X, 1) + np.ptp(X, 1), 1e-6)
    np.testing.assert_array_equal(second, X.max(1, where=X < 0, initial=-0.5))
    np.testing.assert_array_equal(third, X == 1)


@pytest.mark.parametrize(
    ("function", "dtypes", "result"),
    [
        (lambda x: x / 2, "int32", "float32"),
        (lambda x: x * 0.5, "uint8", "float32"),
        (np.sqrt, "uint8", "float32"),
        (lambda x: x.mean(), "int64", "float32"),
        (lambda x: x + 1, "uint8", "uint8"),
        (lambda x: x.sum(), "uint8", "uint64"),
        (lambda x: x * 0.5, "bfloat16", "bfloat16"),
        (lambda x: x / np.sqrt(2), "float16", "float32"),
        (lambda x: x / np.sqrt(2), "float64", "float64"),
        (lambda x: x.astype(float) + 1, "float32", "float64"),
        (lambda x: np.where(x, 1, 0), "bool", "int64"),
        (np.add, "int32 float32", "float32"),
        (np.add, "int8 float16", "float16"),
        (np.add, "int8 uint8", "int16"),
        (np.add, "float16 bfloat16", "float32"),
        (np.add, "int64 uint64", "float32"),
    ],
)
def test_dtypes(function, dtypes, result):
    arrays = [np.ones(3, getattr(ml_dtypes, name, name)) for name in dtypes.split()]
    assert af.fuse(function)(*arrays, device="numpy").dtype.name == result


def test_16_bit_floats_round_once(any_device):
    def both(x):
        return (x + 2048) - 2048, (x + 2048).astype(np.float16) - 2048, x == 0.1

    once, twice, is_equal = af.fuse(both)(np.float16([0.1, 1]), device=any_device)
    assert abs(once - np.float16([0.1, 1])).max() < 2e-4
    assert (twice.tolist(), is_equal.tolist()) == ([0, 0], [True, False])


def test_scalars_are_run_time_values(device):
    traces = []

    @af.fuse
    def blend(x, beta, step, power):
        traces.append(power)
        return x * (1 - beta) * np.sqrt(beta) + step**power

    x = af.asarray(X, device)
    blend(x, 0.5, np.int8(1), 2)
    before = device.counters.compiles
    for beta, step in [(0.9999, 3), (0.0, -2), (0.25, 0), (0.9999, 3)]:
        right = X * (1 - beta) * math.sqrt(beta) + step**2
        np.testing.assert_allclose(blend(x, beta, np.int8(step), 2), right, 1e-6)
    assert (traces, device.counters.compiles) == ([2], before)
    blend(x, 0.5, np.int8(1), 3)
    assert traces == [2, 3]


def test_equal_arguments_that_mean_other_things():
    x, signed = af.asarray(np.ones(2, bool), "numpy"), af.fuse(lambda x, s: np.copysign(x, s))
    assert [signed(x, zero).numpy()[0] for zero in (0.0, -0.0, 0.0)] == [1, -1, 1]
    plus = af.fuse(lambda x, more: x + more[0])
    assert [plus(x, (one,)).dtype.name for one in (1, True, 1.0)] == ["int64", "bool", "float32"]


@dataclasses.dataclass(eq=False)
class Amplifier:
    gain: object
    offsets: list

    @af.fuse
    def apply(self, x, floor=0.0):
        return np.maximum(x * self.gain + self.offsets[0], floor)


def test_a_changed_attribute_is_seen():
    amplifier, x = Amplifier(2, [0]), af.asarray(np.uint8([100]), "numpy")
    for amplifier.gain, amplifier.offsets[0], wanted in [(2, 0, 200), (3, 0, 44), (3.0, 1, 301)]:
        assert [amplifier.apply(x).item() for _ in range(2)] == [wanted] * 2
    amplifier.gain = np.ones(1)
    with pytest.raises(af.UnsupportedError, match=r"the array self\.gain is no argument"):
        amplifier.apply(x)


def test_a_methods_plan_takes_its_arguments_by_place_or_name():
    apply = Amplifier(2, [1]).apply
    plan = apply.plan(X, 0.5, device="numpy")
    np.testing.assert_array_equal(plan(X, floor=3.0), apply.__wrapped__(X, 3.0))


def test_any_callable_serves():
    @dataclasses.dataclass
    class Unhashable:
        def __call__(self, x):
            return x + 1

    early = af.fuse(lambda x, flag: x + late if flag else x)
    np.testing.assert_array_equal(early(X, False, device="numpy"), X)
    late = 1
    np.testing.assert_array_equal(af.fuse(Unhashable())(X, device="numpy"), X + late)


def test_the_numpy_device_takes_any_number_of_arrays():
    total = af.fuse(lambda *arrays: sum(arrays))
    np.testing.assert_array_equal(total(*[X] * 40, device="numpy"), 40 * X)


def test_the_cache_of_traces_is_bounded():
    shifted = af.fuse(lambda x, n: x + n)
    for n in range(MAX_TRACES + 20):
        assert shifted(X, n, device="numpy")[0, 0] == X[0, 0] + n
    assert len(shifted._traces) == MAX_TRACES


def test_what_shares_a_kernel():
    x, row = spec(64, 100), spec(64)
    assert passes(lambda a, b, w: np.sqrt(((a - b) ** 2).mean(1)) * w, x, x, row) == 1
    assert passes(lambda a: (a.min(1), a.max(1), a.std(1) + 1), x) == 1
    assert passes(lambda a: ((a - a.mean(1)[:, None]) / a.std(1)[:, None], a.mean(1)), x) == 1
    assert (
        passes(
            lambda a: (
                (a.reshape(64, 4, 25) / a.reshape(64, 4, 25).sum(2)[..., None]).reshape(64, 100) + a
            ),
            x,
        )
        == 1
    )
    assert passes(lambda a: a[1:] - a[:-1], x) == 1
    assert passes(lambda a: a.sum(1).max(), x) == 2
    assert passes(lambda a: a - a.mean(0) - a.mean(1, keepdims=True), x) == 2


def test_handwritten_norms_read_long_rows_twice():
    def softmax(x):
        grown = np.exp(x - x.max())
        return grown / grown.sum()

    def standardized(x):
        centred = x - x.mean()
        return centred / np.sqrt((centred * centred).mean() + 1e-5)

    for function in (softmax, standardized):
        plan = af.fuse(function).plan(spec(1 << 22), profile="webgpu-baseline")
        assert sum(each.job.lead.resource == 0 for each in plan.passes) == 2


@pytest.mark.one_runtime
def test_a_stencil_and_many_statistics_fit_four_buffers(device):
    def busy(a, b, c):
        edges = a[1:-1, 2:] + a[1:-1, :-2] + a[2:, 1:-1] + a[:-2, 1:-1] - b[1:-1, 1:-1] * c[1:-1]
        return edges - edges.mean(0) + edges.max(1, keepdims=True) * b.std()

    arrays = X, X[::-1] + 1, X[0]
    found = af.fuse(busy)(*arrays, device=device.restricted("gles-baseline"), strategy="split")
    np.testing.assert_allclose(found, busy(*arrays), 1e-5, 1e-5)


def test_more_arrays_than_bindings_are_refused_by_name():
    with pytest.raises(af.UnsupportedError, match=r"reads a, b, c, d in one .* limit of 4"):
        passes(lambda a, b, c, d: a + b + c + d, *[spec(5)] * 4, profile="mali")
    assert passes(lambda a, b, c, d: a + b + c + d, *[spec(5)] * 4) == 1


def runaway(x):
    while True:
        x = x + 1


def runaway_scalar(x, gain):
    while True:
        gain = gain * gain


def changes_its_argument(x):
    x += 1
    return x


def first_of_the_table():
    return TABLE[0]


def assigns(x):
    x[0] = 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "a branch on an array's value"),
        (lambda x, gain: x if gain > 1 else -x, "a branch on a run-time scalar"),
        (lambda x, gain: x * math.sqrt(gain), "is a run-time value"),
        (lambda x, gain: x.var(ddof=gain), "ddof= shapes the kernel"),
        (lambda x: x * float(x.max()), "has no values"),
        (lambda x: np.asarray(x), "has no values"),
        (lambda x: np.sort(x), "numpy.sort cannot be traced"),
        (lambda x: np.arctan(x), "arctan cannot be traced"),
        (lambda x: x @ x.T, "matmul cannot be traced"),
        (lambda x: x.argsort(), ".argsort cannot be traced"),
        (lambda x: np.add.outer(x, x), "add.outer cannot be traced"),
        (lambda x: x[x > 0], "indexing by an array"),
        (lambda x: x + TABLE, "the array TABLE is no argument"),
        (lambda x: x + TABLE.sum(), "the array TABLE is no argument"),
        (lambda x: sum(x * TABLE[n] for n in (0, 1)), "the array TABLE is no argument"),
        (lambda x: x * SETTINGS.table[0], "the array SETTINGS.table is no argument"),
        (lambda x: x + np.arange(6), "no argument of a fused function"),
        (lambda x: x.sum(device="numpy"), "device= is for the whole fused call"),
        (lambda x: [x], "not this list"),
        (runaway, "may have 500 operations"),
        (runaway_scalar, "may have 500 operations"),
        (changes_its_argument, "would change an argument"),
        (assigns, "assigning to elements"),
    ],
)
def test_what_cannot_be_traced_is_refused_with_its_line(function, message):
    with pytest.raises(af.UnsupportedError, match=re.escape(message)) as raised:
        af.fuse(function)(*(X, 0.5)[: function.__code__.co_argcount], device="numpy")
    (line,) = re.findall(r'File ".*test_tracing.py", line (\d+)', str(raised.value))
    assert 0 <= int(line) - function.__code__.co_firstlineno <= 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: af.fuse(lambda x: x + x.T)(X), r"\(4, 6\) and \(6, 4\) do not broadcast"),
        (lambda: af.fuse(lambda x: x & 1)(X), "bitwise_and does not take float32 and int64"),
        (lambda: af.fuse(lambda x: x + 300)(np.uint8([1])), "300 is out of bounds for uint8"),
        (lambda: af.fuse(lambda x: x**-1)(np.int8([1])), "no negative integer powers"),
        (lambda: af.fuse(lambda x: x)(1.0), "needs an array"),
        (lambda: af.fuse(lambda x, y: x)(X, {}), "y is part of the function's signature"),
        (lambda: af.fuse(lambda x, y: x)(X, (X, X)), "y holds arrays"),
        (lambda: af.fuse(lambda x: x)(spec(3)), "has no data"),
        (lambda: af.fuse(lambda x: x)(np.ma.masked_array(X)), "masked array"),
        (lambda: af.fuse(lambda x: np.diff(x, -1))(X), "an order of 0 or more"),
        (lambda: af.fuse(lambda x: x.astype(int, casting="safe"))(X), "does not become int64"),
        (lambda: af.fuse(lambda x: x * first_of_the_table())(X), "the array TABLE is no argument"),
        (lambda: af.fuse(3), "fuse takes a function"),
    ],
)
def test_bad_arguments(call, message, monkeypatch):
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")
    with pytest.raises(af.Error, match=message):
        call()


def test_a_traced_array_is_of_no_use_afterwards():
    leaked = []
    af.fuse(lambda x: leaked.append(x) or x)(X, device="numpy")
    with pytest.raises(af.UnsupportedError, match="traced in another call"):
        af.fuse(lambda x: x + leaked[0])(X, device="numpy")


def test_views_that_multiply_the_steps_are_refused():
    def stencil(x):
        for _ in range(40):
            x = x[1:, 1:] + x[:-1, 1:] + x[1:, :-1]
        return x

    with pytest.raises(af.UnsupportedError, match="over 2000 steps"):
        passes(stencil, spec(64, 64))


def test_names_stay_out_of_shaders(device):
    def named(sample, thread, **more):
        return sample + thread + sum(more.values())

    named.__name__ = "x\n#error */ \\"
    fused, odd = af.fuse(named), {"filter\n#error": X}
    np.testing.assert_array_equal(fused(X, X, **odd, device=device), 3 * X)
    plan = fused.plan(X, X, **odd, device=device)
    assert "#error" not in str(plan) + plan.source("opencl")


@af.fuse
def doubled(x):
    """Twice."""
    return 2 * x


def test_it_behaves_as_a_function_does():
    class Scaler:
        @af.fuse
        def apply(self, x, out=3):
            return x * out

    assert (doubled.__name__, doubled.__doc__) == ("doubled", "Twice.")
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    np.testing.assert_array_equal(Scaler().apply(X, out=2, device="numpy"), doubled.__wrapped__(X))
