"""People paste generated shaders into their own runtimes, so they must read well."""

import re

import pytest

import axisfold as af
from axisfold.syntax.builder import Body
from axisfold.syntax.expressions import argument, constant
from axisfold.syntax.statements import Memory, flatten
from export.shaders import sample

SCREEN_WIDTH = 100
#: Every so many of the sample's plain buffers.
STRIDE = 23


@pytest.mark.parametrize("target", ["wgsl", "vulkan"])
def test_lines_fit_a_screen(target):
    for text, label in sample(target, STRIDE).items():
        assert max(map(len, text.splitlines())) <= SCREEN_WIDTH, label


def test_lines_of_opencl_fit_too():
    plan = af.plan(("var", "argmax"), (64, 30, 64, 30), "float16", (0, 2), profile="mali")
    assert max(map(len, "".join(plan.sources("opencl")).splitlines())) <= SCREEN_WIDTH


def repeated_values(text):
    """Those that a `let` works out while an earlier one in scope still holds them."""
    scopes, repeats = [{}], []
    for line in re.sub(r"(?<![;{}\n])\n +", " ", re.sub(r"//.*", "", text)).splitlines():
        line = line.strip()
        if bound := re.fullmatch(r"let \w+ = (.*);", line):
            if not re.search(r"exchange|atomic|subgroup[A-Z]", value := bound[1]):
                repeats += [value] * any(value in scope for scope in scopes)
                scopes[-1][value] = set(re.findall(r"\w+", value))
        elif assigned := re.fullmatch(r"(\w+) = .*", line):
            scopes = [{v: own for v, own in s.items() if assigned[1] not in own} for s in scopes]
        elif line.endswith("{"):
            scopes = [{} for _ in scopes] if line.startswith("while") else scopes
            scopes.append({})
        elif line == "}":
            scopes.pop()
    return repeats


def test_the_search_for_repeats_finds_one():
    text = (
        "fn f() {\n let a = x +\n y;\n if (a) {\n let b = x + y;\n x = 1;\n let c = x + y;\n }\n}"
    )
    assert repeated_values(text) == ["x + y"]


def test_each_value_is_bound_once_under_a_name_that_says_something():
    for text, label in sample("wgsl", STRIDE).items():
        assert repeated_values(text) == [], label
        assert not re.search(r"let (value|temp|t)(_?\d+)? =", text), label


def test_a_value_is_worked_out_again_where_it_may_have_changed():
    body, shared = Body(), Memory("exchange", shared_words=4)
    count = body.variable("count", argument("start"))
    before = body.let("before", count + 1)
    assert body.let("again", count + 1) is before
    with body.while_(count < 9):
        inside = body.let("inside", count + 1)
        body.assign(count, inside)
    loads = [body.let("loaded", shared[constant(0)]) for _ in range(2)]
    body.store(shared, before, body.let("after", count + 1) + loads[0] + loads[1])
    names = [str(each.subject) for each in flatten(body.statements()) if each.op == "let"]
    assert names == ["before", "inside", "loaded", "loaded_2", "after"]
