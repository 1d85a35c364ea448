"""A comparison as Markdown."""

from functools import partial

from axisfold.tensors.layouts import BUFFER
from harness.comparison import Comparison, Times, buffer_twin, ratios
from harness.floor import Floor
from harness.reporting import MISSING, geometric_mean, microseconds, print_table, ratio
from harness.roster import PEERS, title

#: A row is behind the best CUDA peer when it is slower by both of these.
BEHIND_RATIO, BEHIND_US = 1.15, 1.5
#: The rows that should run at the speed of memory: float32, these reductions, this size or more.
STREAMING_OPS = ("sum", "mean", "max")
STREAMING_BYTES = 50_000_000
FAMILIES = {"fused": "Fused work", "ordered": "Scans, counts and order"}
FLORENCE = "florence2-channel-mean"
OUT_OF_TOLERANCE = "\N{DAGGER}"


def print_summary(run: Comparison) -> None:
    for name, description in run.contestants.items():
        print(f"- {title(name)}: {description}")
    for name, reason in run.absent.items():
        print(f"- {title(name)} did not run: {reason}")
    for name, reason in run.skipped.items():
        print(f"- skipped {name}: {reason}")
    _print_notes(run)
    if run.contested:
        _print_times(run)
    _print_textures(run)
    if floor := run.floor():
        print(f"\nThe floor in this run is {floor}.")
        _print_standing(run, floor)
    for family in filter(run.of_family, FAMILIES):
        _print_family(run, family)
        _print_standing(run, None, family)


def _cell(run: Comparison, name: str, contestant: str) -> str:
    row = run.row(name, contestant)
    return microseconds(row.get("us")) + ("" if row.get("correct", True) else OUT_OF_TOLERANCE)


def _print_notes(run: Comparison) -> None:
    for row in run.rows:
        for key in ("failure", "mismatch", "note"):
            if key in row:
                mark = f"{OUT_OF_TOLERANCE} " if key == "mismatch" else ""
                print(f"- {mark}{title(row['contestant'])}, {row['name']}: {row[key]}")


def _print_times(run: Comparison) -> None:
    floor = run.floor_times()
    rows = [
        [
            workload.name,
            f"{workload.problem.moved_bytes / 1e6:.1f}",
            microseconds(floor.get(workload.name)),
            *(_cell(run, workload.name, contestant) for contestant in run.contestants),
        ]
        for workload in run.contested
    ]
    means = [_mean_ratio(run.times(contestant), floor) for contestant in run.contestants]
    rows.append(["**Geometric mean over the floor**", "", "1", *means])
    headings = ["Workload", "MB", "Floor", *map(title, run.contestants)]
    print_table("Microseconds per call", headings, rows)
    if best_cuda := run.times(*run.cuda_peers):
        print(f"\nThe best CUDA peer of each row: {_mean_ratio(best_cuda, floor)} times the floor.")


def _print_family(run: Comparison, family: str) -> None:
    floor = run.floor_times(family=family)

    def cell(name: str, contestant: str) -> str:
        over = ratios(run.times(contestant, family=family), floor).get(name)
        return _cell(run, name, contestant) + (f" ({ratio(over)})" if over else "")

    rows = [
        [
            workload.name,
            f"{workload.problem.moved_bytes / 1e6:.1f}",
            microseconds(floor.get(workload.name)),
            *(cell(workload.name, contestant) for contestant in run.contestants),
        ]
        for workload in run.of_family(family)
    ]
    means = [_mean_ratio(run.times(each, family=family), floor) for each in run.contestants]
    rows.append(["**Geometric mean over the floor**", "", "1", *means])
    headings = ["Workload", "MB", "Floor", *map(title, run.contestants)]
    print_table(f"{FAMILIES[family]}: microseconds per call (over the floor)", headings, rows)


def _print_standing(run: Comparison, floor: Floor | None, family: str = "plain") -> None:
    columns = [_standing(run, device, floor, family) for device in run.ours]
    measures = dict.fromkeys(measure for column in columns for measure in column)
    rows = [[name, *(column.get(name, MISSING) for column in columns)] for name in measures]
    if rows:
        print_table("How axisfold stands", ["Measure", *run.ours], rows)


def _standing(run: Comparison, device: str, floor: Floor | None, family: str) -> dict[str, str]:
    times = partial(run.times, family=family)
    ours, best_cuda = times(device), times(*run.cuda_peers)
    measures = {"Rows timed and correct": f"{len(ours)} of {len(run.of_family(family))}"}
    if behind := ratios(ours, best_cuda):
        worst = max(behind, key=behind.__getitem__)
        late = [
            name
            for name in behind
            if behind[name] > BEHIND_RATIO and ours[name] - best_cuda[name] > BEHIND_US
        ]
        measures["Speedup over the best CUDA peer of each row"] = _mean_ratio(best_cuda, ours)
        measures["Worst row: time over the best CUDA peer's"] = (
            f"{behind[worst]:.2f} ({worst}, {ours[worst] - best_cuda[worst]:+.1f} µs)"
        )
        measures[f"Rows behind it by over {BEHIND_RATIO - 1:.0%} and {BEHIND_US} µs"] = (
            ", ".join(late) or "none"
        )
    for other in run.contestants:
        if other in PEERS:
            measures[f"Speedup over {title(other)}"] = _mean_ratio(times(other), ours)
    for other in run.ours:
        if other.partition(":")[0] in ("vulkan", "webgpu"):
            measures[f"Time over {title(other)}'s"] = _mean_ratio(ours, times(other))
    if shares := floor and _read_shares(run, ours, floor):
        lowest = min(shares, key=shares.__getitem__)
        label = "Lowest share of the best read rate: float32 sum, mean and max from 50 MB"
        measures[label] = f"{shares[lowest]:.0%} ({lowest})"
    if florence := ratios(ours, run.times("torch")).get(FLORENCE):
        dispatches = run.row(FLORENCE, device)["dispatches"]
        measures[f"{FLORENCE}: time over PyTorch's; dispatches"] = f"{florence:.2f}; {dispatches}"
    return measures


def _read_shares(run: Comparison, times: Times, floor: Floor) -> dict[str, float]:
    return {
        workload.name: workload.problem.moved_bytes / times[workload.name] / 1e3 / floor.gbps
        for workload in run.contested
        if workload.name in times
        and workload.dtype == "float32"
        and workload.op in STREAMING_OPS
        and workload.problem.moved_bytes >= STREAMING_BYTES
    }


def _print_textures(run: Comparison) -> None:
    def cell(packed: str, plain: str, device: str) -> str:
        above, below = run.row(packed, device).get("us"), run.row(plain, device).get("us")
        quotient = f" = {above / below:.2f}" if above and below else ""
        return f"{_cell(run, packed, device)} / {_cell(run, plain, device)}{quotient}"

    rows = [
        [each.name, each.layout, *(cell(each.name, buffer_twin(each).name, d) for d in run.ours)]
        for each in run.workloads
        if each.layout != BUFFER
    ]
    if rows and run.ours:
        print_table(
            "Microseconds from a texture / from a buffer", ["Workload", "Layout", *run.ours], rows
        )


def _mean_ratio(above: Times, below: Times) -> str:
    return ratio(geometric_mean(ratios(above, below).values()))
