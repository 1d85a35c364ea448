"""From any task to its recipe. Each kind of task registers how its passes are added."""

from collections.abc import Iterator
from functools import singledispatch

from axisfold.errors import InvalidValueError, UnsupportedError
from axisfold.operations.task import Task
from axisfold.planning.device.limits import Limits
from axisfold.planning.recipe import Recipe, RecipeBuilder
from axisfold.planning.schedule.schedule import STRATEGIES, Candidate, Schedule, Strategy


def plan_recipe(
    task: Task,
    limits: Limits,
    strategy: Strategy | None = None,
    schedule: Schedule | None = None,
    workspace: bool = True,
) -> Recipe:
    """`schedule` takes the place of the cost model's choice for the leading job."""
    check_strategy(strategy)
    if strategy == "subgroup" and not limits.subgroups:
        raise UnsupportedError("this device has no subgroups; use strategy 'workgroup' or None")
    builder = RecipeBuilder(limits, strategy, schedule, workspace)
    for each in task.inputs:
        builder.add_tensor("input", each.tensor)
    for result in task.results:
        builder.add_tensor("result", result)
    add_passes(task, builder)
    return builder.recipe(task)


@singledispatch
def add_passes(task: Task, builder: RecipeBuilder) -> None:
    """The builder's first resources are the task's inputs, and then its results."""
    raise TypeError(f"no planner is registered for {type(task).__name__}")


def alternatives(recipe: Recipe, strategy: Strategy | None = None) -> Iterator[Candidate]:
    """The schedules that could take the place of the leading job's, best first."""
    return recipe.choices.ranked(strategy) if recipe.choices else iter(())


def check_strategy(strategy: object) -> None:
    if strategy is not None and not (isinstance(strategy, str) and strategy in STRATEGIES):
        raise InvalidValueError(
            f"unknown strategy {strategy!r}; use one of {', '.join(STRATEGIES)}, or None"
        )
