"""Costs come from the expressions, so one that nobody has timed has a cost too."""

import axisfold as af
from axisfold.syntax.cost import instruction_count
from axisfold.syntax.expressions import F32, U64, placeholder


def test_equal_expressions_count_once_and_a_product_fuses_with_its_sum():
    x, y = placeholder("x", F32), placeholder("y", F32)
    assert instruction_count([x * y + x]) == 1
    assert instruction_count([(x + y) * (x + y)]) == 2
    assert instruction_count([x * y + x, x * y + y]) == 3
    assert instruction_count([placeholder("a", U64) + placeholder("b", U64)]) == 2


def test_heavier_reducers_cost_more():
    def element_cost(op, dtype):
        return af.plan(op, (9,), dtype, profile="mali").problem.reducers.costs().folding.element

    costs = [element_cost(op, "float32") for op in ("sum", "max", "argmax", ("argmax", "argmin"))]
    assert costs[0] == 1
    assert costs == sorted(set(costs))
