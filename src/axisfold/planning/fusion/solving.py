"""From a fusion to passes: one kernel if it can be, and otherwise a chain of smaller fusions."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from axisfold.extents.symbolic import magnitude
from axisfold.formulas.formula import Formula, Load, Step
from axisfold.formulas.records import MOST_WORDS, record_dtype, words_in
from axisfold.formulas.shortcuts import with_shortcuts
from axisfold.formulas.stages import stages_of
from axisfold.planning.device.limits import Limits
from axisfold.planning.fusion.fusion import Fusion, Site
from axisfold.planning.maps import add_map
from axisfold.planning.normalizing import add_normalization
from axisfold.planning.planner import Planner
from axisfold.planning.problems import MAX_OUTPUTS
from axisfold.planning.recipe import RecipeBuilder
from axisfold.planning.space.canonical import STILL, Stride
from axisfold.planning.space.jobs import SINK, Operand
from axisfold.tensors.dtypes import FLOAT16, DType
from axisfold.tensors.storage import Storage
from axisfold.tensors.tensor import Tensor

#: Each operand has some six arguments for each axis, and OpenCL promises 1,024 bytes for all.
MAX_OPERANDS = 12
#: Two operands are packed into one while that takes less than this share of the largest's bytes.
PACKED_SHARE = 0.5


def solve(builder: RecipeBuilder, fusion: Fusion) -> None:
    pending = [fusion]
    while pending:
        pending += reversed(_simpler(builder, pending.pop()))


def _simpler(builder: RecipeBuilder, fusion: Fusion) -> Sequence[Fusion]:
    """Add its passes, or else give the fusions that together do the same."""
    if not _can_bind(fusion, builder.limits):
        return _with_fewer_bindings(builder, fusion)
    arguments = {"ddof": 0, **fusion.arguments}
    if not fusion.formula.reductions:
        job, formula, _ = _with_half_stores(fusion, builder.limits).lowered()
        add_map(builder, job, formula, arguments)
        return []
    short = replace(fusion, formula=with_shortcuts(fusion.formula, arguments["ddof"]))
    if short.ends_in_reductions and max(short.formula.depths) == 1:
        job, formula, varying = short.lowered()
        Planner(builder, stages_of(formula, varying)[0], arguments).solve(job, depth=0)
        return []
    if add_normalization(builder, *_with_half_stores(fusion, builder.limits).lowered(), arguments):
        return []
    return _after_first_reductions(builder, short)


def _with_half_stores(fusion: Fusion, limits: Limits) -> Fusion:
    """For rows of an odd length, whose shared words would take two atomics each."""

    def marked(operand: Operand) -> Operand:
        can_store = limits.float16_stores if operand.dtype is FLOAT16 else limits.short_stores
        return replace(
            operand, has_half_stores=can_store and operand.element_bits == 16 and not operand.packed
        )

    return replace(
        fusion, outputs=tuple(x._replace(operand=marked(x.operand)) for x in fusion.outputs)
    )


def _can_bind(fusion: Fusion, limits: Limits) -> bool:
    def buffers(sites: Iterable[Site]) -> int:
        return sum(site.operand.storage is Storage.BUFFER for site in sites)

    read, written = buffers(fusion.sites), buffers(fusion.outputs)
    if fusion.ends_in_reductions:  # A split writes partial states, and its merge reads them.
        read += fusion.sites[0] in fusion.closing
        read, written = max(read, 1 + buffers(fusion.closing)), max(written, 1)
    return (
        read + written <= limits.storage_buffers
        and len(fusion.outputs) <= MAX_OUTPUTS
        and len(fusion.sites) + len(fusion.outputs) <= MAX_OPERANDS
    )


def _after_first_reductions(builder: RecipeBuilder, fusion: Fusion) -> list[Fusion]:
    """First all that follows for a row from the first stage, so that no element works it out."""
    formula = fusion.formula
    early = {
        number
        for number, depth in enumerate(formula.depths)
        if depth == 1 and not fusion.axes[number] & fusion.reduced
    }
    pairs = list(zip(formula.outputs, fusion.outputs, strict=True))
    done = [(n, site) for n, site in pairs if n in early and not site.axes & fusion.reduced]
    rest = [pair for pair in pairs if pair not in done]
    later = {n for n in formula.needed(n for n, _ in rest) if n not in early}
    used = {each for number in later for each in formula.steps[number].operands}
    handed = sorted(early & (used | {number for number, _ in rest}))
    remaining = replace(fusion, formula=replace(formula, outputs=tuple(n for n, _ in rest)))
    remaining = replace(remaining, outputs=tuple(site for _, site in rest))
    return _through_memory(builder, remaining, _in_records(formula, handed), done)


def _with_fewer_bindings(builder: RecipeBuilder, fusion: Fusion) -> list[Fusion]:
    formula = fusion.formula
    if len(fusion.outputs) > 1:
        halves = slice(len(fusion.outputs) // 2), slice(len(fusion.outputs) // 2, None)
        return [fusion.giving(formula.outputs[half], fusion.outputs[half]) for half in halves]
    if packed := _small_pair(fusion):
        return _through_memory(builder, fusion, [packed])

    def fits(number: int) -> bool:
        part = fusion.giving([number], [_site(fusion, _span(fusion, [number]), fusion.stand_by)])
        extra = fusion.stand_by.storage is not Storage.BUFFER
        limits = replace(builder.limits, storage_buffers=builder.limits.storage_buffers - extra)
        return _can_bind(part, limits)

    computed = [
        n for n, step in enumerate(formula.steps) if step.operands and n not in formula.outputs
    ]
    computed.sort(key=lambda number: (len(formula.loads([number])), number), reverse=True)
    return _through_memory(builder, fusion, [[next(filter(fits, computed))]])


def _small_pair(fusion: Fusion) -> list[int]:
    """The loads from two buffers, such as a weight and a bias, that take little room as one."""
    steps, room = fusion.formula.steps, PACKED_SHARE * max(map(fusion.bytes_at, fusion.sites))
    best: list[int] = []
    for pair in itertools.combinations(fusion.sites, 2):
        loads = [n for n, x in enumerate(steps) if x.op == "load" and x.detail.operand in pair]
        words = sum(words_in(steps[number].dtype) for number in loads)
        nbytes = 4 * words * magnitude(fusion.size(pair[0].axes | pair[1].axes))
        are_buffers = all(site.operand.storage is Storage.BUFFER for site in pair)
        if are_buffers and words <= MOST_WORDS and nbytes < room:
            best, room = loads, nbytes
    return best


def _in_records(formula: Formula, numbers: Sequence[int]) -> list[list[int]]:
    records: list[list[int]] = []
    for number in numbers:
        if (
            records
            and sum(words_in(formula.steps[n].dtype) for n in (*records[-1], number)) <= MOST_WORDS
        ):
            records[-1].append(number)
        else:
            records.append([number])
    return records


def _through_memory(
    builder: RecipeBuilder,
    fusion: Fusion,
    records: Sequence[Sequence[int]],
    finished: Sequence[tuple[int, Site]] = (),
) -> list[Fusion]:
    """One fusion that writes these steps, and any `finished` outputs, and one that reads them."""
    steps, written, loads = list(fusion.formula.steps), list(finished), {}
    for fields in records:
        dtypes = [steps[number].dtype for number in fields]
        is_record = len(fields) > 1
        dtype: DType = record_dtype(dtypes) if is_record else dtypes[0]
        axes = _span(fusion, fields)
        tensor = Tensor.whole((fusion.size(axes),), dtype)
        operand = Operand.of(SINK, builder.add_scratch(tensor.bindable_bytes), tensor)
        site, word = _site(fusion, axes, operand), 0
        for number, own in zip(fields, dtypes, strict=True):
            loads[number] = Step("load", (), own, Load(site, word if is_record else None))
            word += words_in(own)
        steps += [Step("record", tuple(fields), dtype)] * is_record
        written.append((len(steps) - 1 if is_record else fields[0], site))
    whole = replace(fusion, formula=replace(fusion.formula, steps=tuple(steps)))
    writer = whole.giving([number for number, _ in written], [site for _, site in written])
    return [
        writer,
        *[replace(fusion, formula=fusion.formula.replacing(loads))] * bool(fusion.outputs),
    ]


def _span(fusion: Fusion, numbers: Sequence[int]) -> frozenset[int]:
    """The axes of their memory. A kernel that reduces writes whole rows, or a value for each."""
    axes = frozenset[int]().union(*(fusion.axes[number] for number in numbers))
    reduces = any(fusion.formula.depths[number] for number in numbers)
    return axes | fusion.reduced if reduces and axes & fusion.reduced else axes


def _site(fusion: Fusion, axes: frozenset[int], operand: Operand) -> Site:
    """Dense, in the order in which the fusion's first input lies."""
    lead, strides, step = fusion.sites[0].strides, {}, 1
    for axis in sorted(
        axes, key=lambda n: (not lead[n].packed, not lead[n].step, magnitude(lead[n].step), -n)
    ):
        strides[axis] = Stride(step)
        step *= fusion.extents[axis]
    return Site(operand, 0, tuple(strides.get(n, STILL) for n in range(len(fusion.extents))))
