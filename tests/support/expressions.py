"""Seeded random functions with reductions and views, whose own text is their oracle."""

import random
from typing import NamedTuple

import ml_dtypes
import numpy as np

import axisfold as af

#: Beyond this a value is dropped, so that rounding errors stay comparable.
LARGEST = 3000
TOLERANCE = 2e-5
EXTENTS = (1, 2, 3, 4, 5, 7, 8, 12, 16, 33, 64, 130)
DTYPES = ("float32",) * 4 + ("float16", "bfloat16", "int32", "uint8", "int8", "int16", "bool")
LAYOUTS = ("tflite-texture2d", "executorch-channels", "executorch-width", "tflite-buffer")

#: Each keeps the multiples of 1/8 exact, so a comparison may follow it.
EXACT = (
    *("{a} + {b}", "{a} - {b}", "np.maximum({a}, {b})", "np.minimum({a}, {b})", "abs({a})"),
    *("-{a}", "np.clip({a}, -1, 2)", "{a} * 2"),
)
SMOOTH = (
    *("{a} * {b}", "{a} / (abs({b}) + 1)", "np.tanh({a})", "np.sqrt(abs({a}) + 1)", "{a} * gain"),
    *("np.exp(np.minimum({a}, 1))", "np.log1p(abs({a}))", "np.hypot({a}, {b})", "{a} ** 2"),
)
STEPS = (
    *("np.where({a} > {b}, {c}, 0.5)", "np.floor({a})", "{a} % 3", "({a} <= {b}) * {c}"),
    *("{a}.astype(np.int32).astype(np.float32)", "np.sign({a})"),
)
REDUCTIONS = (
    *("{a}.sum({how})", "{a}.mean({how})", "{a}.max({how})", "np.min({a}, {how})"),
    *("{a}.std({how})", "np.var({a}, {how})", "np.linalg.vector_norm({a}, {how})"),
    *("np.exp({a} - {a}.max(axis={axes}, keepdims=True)).sum({how})", "{a}.mean({how})"),
    "(({a} - {a}.mean(axis={axes}, keepdims=True)) ** 2).mean({how})",
    "np.sqrt(np.mean({a} * {a}, {how}))",
)
EXACT_REDUCTIONS = (
    *("{c}.sum({how}, where={a} > 0)", "{c}.max({how}, where={a} < 1, initial=-2)"),
    *("({a} > 0).sum({how}).astype(np.float32)", "({a} > 2).any({how}) * np.float32(1)"),
    "{a}.argmax(axis={first}, keepdims=True).astype(np.float32)",
)


class Case(NamedTuple):
    text: str
    inputs: list
    layouts: list

    @property
    def function(self):
        names = {"np": np}
        exec(self.text, names)
        return names["drawn"]


def draw_function(seed, most_elements=6000):
    rng = random.Random(seed)
    shape = [rng.choice(EXTENTS) for _ in range(rng.choice((1, 2, 2, 3, 3, 4, 4)))]
    while np.prod(shape) > most_elements:
        shape[rng.randrange(len(shape))] = rng.choice(EXTENTS[:6])
    inputs = [_input(rng, shape, is_first=not n) for n in range(rng.choice((1, 2, 3)))]
    layouts = [rng.choice(LAYOUTS) if x.ndim == 4 and rng.random() < 0.4 else None for x in inputs]
    known = {"np": np, "gain": 0.75} | {f"x{n}": _widened(x) for n, x in enumerate(inputs)}
    lines = [f"v{n} = x{n}.astype(np.float32)" for n in range(len(inputs))]
    known |= {f"v{n}": known[f"x{n}"].astype(float) for n in range(len(inputs))}
    exact = [f"v{n}" for n in range(len(inputs))]
    names = list(exact)
    for _ in range(rng.randrange(2, 9)):
        for _ in range(50):
            text, is_exact = _expression(rng, names, exact, known)
            try:
                with np.errstate(all="raise", under="ignore"):
                    value = np.asarray(eval(text, known), float)
            except (ValueError, FloatingPointError):
                continue
            if 0 < value.size <= 4 * most_elements and abs(value).max() < LARGEST:
                name = f"v{len(names)}"
                known[name] = value
                names.append(name)
                exact += [name] * is_exact
                lines.append(f"{name} = {text}")
                break
    returned = [names[-1], *rng.sample(names, min(rng.choice((0, 0, 1, 2)), len(names)))]
    parameters = ", ".join([*(f"x{n}" for n in range(len(inputs))), "gain"])
    body = "".join(f"    {line}\n" for line in lines)
    return Case(
        f"def drawn({parameters}):\n{body}    return {', '.join(returned)},\n", inputs, layouts
    )


def check_function(device, seed, strategy=None, **drawing):
    case = draw_function(seed, **drawing)
    wide = Case(case.text.replace("np.float32", "np.float64"), [], []).function
    expected = wide(*map(_widened, case.inputs), 0.75)
    arrays = [
        af.asarray(x, device, layout=layout or "buffer")
        for x, layout in zip(case.inputs, case.layouts, strict=True)
    ]
    results = af.fuse(case.function)(*arrays, 0.75, strategy=strategy)
    scale = max(1, *(abs(np.asarray(each, float)).max() for each in _all_values(case)))
    described = [(x.shape, x.dtype.name) for x in case.inputs]
    for result, right in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (np.float32, np.shape(right)), case.text
        np.testing.assert_allclose(
            result.numpy(),
            right,
            rtol=TOLERANCE,
            atol=TOLERANCE * scale,
            err_msg=f"{case.text}{described} {case.layouts}",
        )


def _all_values(case):
    text = case.text.replace("np.float32", "np.float64").rpartition("return")[0]
    return Case(text + "return locals().values()", [], []).function(
        *map(_widened, case.inputs), 0.75
    )


def _widened(x):
    return x if x.dtype.kind in "biu" else x.astype(float)


def _input(rng, shape, is_first):
    if not is_first:
        shape = [rng.choice((n, n, 1)) for n in shape][
            rng.choice((0, 0, rng.randrange(len(shape)))) :
        ]
    name = rng.choice(DTYPES)
    generator = np.random.default_rng(rng.getrandbits(32))
    low = 0 if name in ("uint8", "bool") else -24
    values = generator.integers(low, 25, shape[::-1] if (flipped := rng.random() < 0.2) else shape)
    values = values / 8 if "float" in name else values // 8
    values = values.astype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    return values.T if flipped else values


def _expression(rng, names, exact, known):
    """Its text, and whether its value is exact."""

    def recent(pool):
        return pool[-1] if rng.random() < 0.55 else rng.choice(pool)

    kind = rng.choice(("exact", "smooth", "steps", "reduce", "reduce", "centre", "masked", "view"))
    pool = exact if kind in ("steps", "masked") else names
    a, b, c = recent(pool), rng.choice(pool), recent(names)
    rank = known[a].ndim
    if kind == "view":
        return _view(rng, a, known[a].shape), a in exact
    if kind in ("reduce", "masked", "centre") and rank:
        axes = tuple(sorted(rng.sample(range(rank), rng.randint(1, min(rank, 3)))))
        how = f"axis={axes}, keepdims={kind == 'centre' or rng.random() < 0.6}"
        form = rng.choice(EXACT_REDUCTIONS if kind == "masked" else REDUCTIONS)
        text = form.format(a=a, c=c, how=how, axes=axes, first=axes[0])
        return f"{a} - {text}" if kind == "centre" else text, False
    form = rng.choice({"exact": EXACT, "steps": STEPS}.get(kind, SMOOTH))
    return form.format(a=a, b=b, c=c), kind == "exact" and a in exact and b in exact


def _view(rng, a, shape):
    rank, size = len(shape), int(np.prod(shape))
    divisor = rng.choice([n for n in range(1, 9) if size % n == 0])
    cuts = ("1:", ":-1", "::2", "::-1", ":", ":", "0", "None")
    return rng.choice(
        (
            f"{a}.transpose({rng.sample(range(rank), rank)})",
            f"{a}.reshape({divisor}, -1)",
            f"{a}.reshape(-1, {divisor})",
            f"{a}[{', '.join(rng.choice(cuts) for _ in shape) or '...'}]",
            f"{a}[1:] - {a}[:-1]" if rank else a,
        )
    )
