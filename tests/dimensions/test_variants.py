"""Every extent within the bounds has a variant, and every variant is right wherever it claims."""

import random
from dataclasses import replace

import numpy as np
import pytest

import axisfold as af
from axisfold.engine.verify.checking import Checker
from axisfold.engine.verify.random_inputs import random_inputs
from axisfold.planning.space.size_classes import MAX_VARIANTS
from axisfold.planning.variants import plan_variants, task_at
from dimensions.cases import KINDS, draw, random_extents
from support.schedules import DEVICE_CLASSES, as_discrete, can_merge_in_one_pass
from support.sweeps import sweep

MOST_ELEMENTS = 60_000
MANY_RESULTS = 1 << 21


@sweep(64, long=1200, kind=KINDS, limits=DEVICE_CLASSES, seed=range(1000))
def test_a_variant_serves_all_extents_within_its_kernels_conditions(kind, limits, seed):
    case, limits = draw(kind, seed), DEVICE_CLASSES[limits]
    variants = plan_variants(case.open_plan(profile="gles-baseline").problem, limits)
    assert 1 <= len(variants.variants) <= MAX_VARIANTS
    rng = random.Random(seed)
    drawn = (random_extents(rng, case.dims) for _ in range(60))
    allowed = [x for x in drawn if all(each.holds(x) for each in variants.conditions)]
    for extents in [variants.typical, *allowed[:12]]:
        if not variants.serving(extents):  # Only scratch that is wider than a huge result.
            assert kind in ("count", "top_k", "fused"), (case.text, extents)
            assert task_at(variants.task, extents).results[0].size > MANY_RESULTS, case.text
            continue
        recipe = variants.recipe_at(extents)
        for step in recipe.passes:
            assert all(each.holds(step.arguments) for each in step.spec.conditions), case.text
            assert 1 <= min(step.groups) <= max(step.groups) <= limits.groups_per_dimension
            for resource, offset, size in step.windows:
                assert 0 <= offset <= offset + size <= recipe.resources[resource].nbytes + 15
                assert size <= limits.binding_bytes
                assert offset % limits.offset_alignment == 0


@sweep(24, long=160, kind=KINDS, seed=range(1000))
def test_a_variant_is_right_for_short_extents_too(device, kind, seed):
    """So the kernels for the largest extents are tried with little data."""
    case, rng = draw(kind, seed), random.Random(seed)
    if seed % 2 and can_merge_in_one_pass(device):
        device = as_discrete(device)
    plan = case.open_plan(device=device)
    ((key, every),) = plan._variants.items()
    tried = 0
    for variant in rng.sample(every.variants, len(every.variants)):
        plan._variants[key] = only = replace(every, variants=(variant,))
        drawn = (random_extents(rng, case.dims, MOST_ELEMENTS) for _ in range(300))
        small = (x for x in drawn if only.runs(x) and _size(only, x) <= MOST_ELEMENTS)
        runs = [extents for extents, _ in zip(small, range(3), strict=False)]
        for extents in runs:
            check(case, plan, extents)
        if (tried := tried + bool(runs)) == 2:
            break
    assert tried, case.text


def _size(variants, extents):
    task = task_at(variants.task, extents)
    return max(task.source.size, task.results[0].size // 16)


def check(case, plan, extents):
    task = case.exact_plan(extents).problem
    inputs = random_inputs(task)
    named = {each.name: values for each, values in zip(task.inputs, inputs, strict=True)}
    named |= {"k": extents["k"]} if "k" in extents else {}
    try:
        results = plan(named.pop("x"), **named)
    except af.Error as error:
        pytest.fail(f"{case.text} at {extents}: {error}")
    results = results if isinstance(results, tuple) else (results,)
    verdict = Checker(task, *inputs).judge([np.asarray(each) for each in results])
    assert verdict.correct, f"{case.text} at {extents}: {verdict.message}"
