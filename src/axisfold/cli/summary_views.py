"""Summaries as people read them, and as JSON."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from axisfold.cli.summary import Summary
from axisfold.cli.terminal import can_show, say, show_table
from axisfold.tensors.values import Values

#: Of one array. A longer table is printed with its middle left out.
MAX_ROWS_SHOWN = 64
BAR_WIDTH = 40
#: A table has only these, so that it fits a wide terminal.
TABLE_PERCENTILES = (1, 50, 99)
LEVELS, PLAIN_LEVELS = " ▁▂▃▄▅▆▇█", " .:-=+*%#"

#: By name: each array's summary, or why it has none.
Summaries = Mapping[str | None, Summary | str]


def show_one(summary: Summary) -> None:
    """Of an array with no axes kept."""
    lines = {"shape": summary.shape, "dtype": summary.dtype} | {
        name: _number(value) for name, value in _figures(summary).items()
    }
    for name, value in lines.items():
        say(f"{name:<8}{value}")
    if summary.edges is None or summary.counts is None:
        return
    counts, edges = summary.counts.tolist(), summary.edges.tolist()
    ends = edges[1:] if summary.dtype.is_float else [*(x - 1 for x in edges[1:-1]), edges[-1]]
    full, digits = _levels()[-1], _digits_to_tell_apart(edges)
    rows = (
        [
            _number(start, digits),
            _number(end, digits),
            count,
            full * _scaled(count, counts, BAR_WIDTH),
        ]
        for start, end, count in zip(edges, ends, counts, strict=False)
    )
    say()
    show_table(["from", "to", "count", ""], rows, numeric=("from", "to", "count"))


def show_rows(summaries: Summaries) -> None:
    """A row for each array, and for each index along the axes that it keeps."""
    rows = [
        {"name": name, "shape": each.shape, "dtype": each.dtype, **row}
        for name, each in summaries.items()
        if isinstance(each, Summary)
        for row in _rows(each)
    ]
    left_out = {"index"} if not any(row["index"] for row in rows) else set()
    if len(summaries) == 1:
        say(f"{rows[0]['dtype']} {rows[0]['shape']}")
        left_out |= {"name", "shape", "dtype"}
    headings = [heading for heading in rows[0] if heading not in left_out]
    numeric = set(headings) - {"name", "shape", "dtype", "index", "histogram"}
    cells = ([row.get(each, "") for each in headings] for row in rows)
    show_table(headings, cells, numeric, folds=False)


def as_json(name: str | None, summary: Summary | str) -> dict[str, Any]:
    if isinstance(summary, str):
        return {"name": name, "skipped": summary}
    figures = {title.lower(): _listed(x) for title, x in _figures(summary, (50,)).items()}
    histogram = None
    if summary.edges is not None and summary.counts is not None:
        histogram = {"edges": summary.edges.tolist(), "counts": summary.counts.tolist()}
    return {
        "name": name,
        "shape": summary.shape,
        "dtype": summary.dtype.name,
        "axes": summary.axes,
        **figures,
        "percentiles": {q: _listed(each) for q, each in summary.percentiles.items()},
        "histogram": histogram,
    }


def _figures(summary: Summary, percentiles: tuple[int, ...] | None = None) -> dict[str, Values]:
    names = ("NaN", "inf", "min", "max", "mean", "std")
    return {name: getattr(summary, name.lower()) for name in names} | {
        "median" if q == 50 else f"{q}%": summary.percentiles[q]
        for q in percentiles or summary.percentiles
    }


def _rows(summary: Summary) -> Iterator[dict[str, object]]:
    figures, kept, half = (
        _figures(summary, TABLE_PERCENTILES),
        summary.nan.shape,
        MAX_ROWS_SHOWN // 2,
    )
    count = math.prod(kept)
    if not count:
        yield {"index": "", **dict.fromkeys([*figures, "histogram"], "")}
    for number in range(count) if count <= MAX_ROWS_SHOWN else (*range(half), *range(-half, 0)):
        if number == -half:
            yield {"index": "..."}
        index = np.unravel_index(number % count, kept)
        counts = [] if summary.counts is None else summary.counts[index].tolist()
        levels = _levels()
        yield {
            "index": ",".join(map(str, index)),
            **{name: _number(values[index], digits=4) for name, values in figures.items()},
            "histogram": "".join(levels[_scaled(n, counts, len(levels) - 1)] for n in counts),
        }


def _levels() -> str:
    return LEVELS if can_show(LEVELS) else PLAIN_LEVELS


def _scaled(count: int, counts: list[int], most: int) -> int:
    """Rounded up, so that an outlier shows."""
    return math.ceil(most * count / max(*counts, 1))


def _digits_to_tell_apart(edges: list[Any]) -> int:
    return next(n for n in range(4, 18) if len({_number(x, n) for x in edges}) == len(set(edges)))


def _number(value: Any, digits: int = 7) -> str:
    if (number := _listed(np.asarray(value))) is None:
        return "-"
    return f"{number:.{digits}g}" if isinstance(number, float) else str(int(number))


def _listed(values: Values) -> Any:
    """JSON has no NaN."""
    if values.dtype.kind in "biu":
        return values.tolist()
    wide = np.asarray(values, np.float64)
    return np.where(np.isfinite(wide), wide.astype(object), np.array(None)).tolist()
