"""What the cost model assumes of each class of GPU. Times are in microseconds."""

from dataclasses import dataclass, replace

from axisfold.planning.device.limits import DeviceClass


@dataclass(frozen=True)
class Machine:
    """Rates are for a microsecond. A unit is the part of a GPU that runs whole workgroups."""

    workgroup_sizes: tuple[int, ...]
    units: float
    resident_threads: float  # that a unit holds at a time
    resident_groups: float
    registers: float  # of a unit
    simd_width: int
    merges_in_last_workgroup: bool  # only where that has been timed

    # What a device can do at once.
    bandwidth: float  # bytes to and from memory
    unit_bandwidth: float  # bytes that a unit draws from the shared cache
    texel_rate: float  # the same from a texture
    unit_store_bandwidth: float
    lookup_rate: float  # cache lines that a unit looks up
    instruction_rate: float  # thread instructions that a unit runs
    group_start: float  # a unit's time to start a workgroup
    sharing: float  # the power of the soft maximum over memory, units and waiting

    # What one workgroup waits for.
    latency: float  # of a trip's loads
    load_issue: float  # of each load
    instruction_latency: float
    barrier: float

    # Shares of the time that are lost; `cost.py` shows what each is multiplied by.
    partial_lines: float  # to loads that use only part of a cache line
    partial_blocks: float  # the same in a texture
    shared_lines: float  # more, where long-lived workgroups come to such a line at different times
    short_stretches: float  # to many of them in flight at once
    starving: float  # to few loads in flight
    scatter: float  # to many splits
    drain: float
    row_streams: float  # to reading all the rows at once, a little of each
    store_stalls: float  # with too few threads to hide the stores

    # What a pass costs beyond its work.
    launch: float  # a dispatch with its barrier
    ramp: float  # until memory runs at full speed
    large_group: float
    closing_latency: float  # of each instruction after the loop, with no loads in flight

    # What a split costs. The times for words and bytes grow with their square roots.
    partial_bytes: float  # that take a microsecond to write and read back
    merge: float  # a second pass
    merge_level: float  # for each doubling of its splits
    ticket: float  # for each wave, where the last workgroup merges instead
    collected_words: float  # that it collects in a microsecond
    rejoin_rate: float  # its thread instructions


#: The first seven describe a large GPU. `benchmarks/fit.py` fitted the rest to an H100's timings;
#: they work together to rank schedules, and are not each a hardware figure.
DISCRETE = Machine(
    workgroup_sizes=(128, 256, 512, 1024),
    units=132,
    resident_threads=2048,
    resident_groups=32,
    registers=65536,
    simd_width=32,
    merges_in_last_workgroup=True,
    bandwidth=3.51e6,
    unit_bandwidth=1.38e5,
    texel_rate=1.39e5,
    unit_store_bandwidth=1.18e5,
    lookup_rate=1.07e5,
    instruction_rate=7.2e5,
    group_start=0.0275,
    sharing=1.42,
    latency=0.0702,
    load_issue=0.00261,
    instruction_latency=0.000911,
    barrier=0.0722,
    partial_lines=0.00718,
    partial_blocks=0.054,
    shared_lines=0.0248,
    short_stretches=0.243,
    starving=0.0131,
    scatter=0.0039,
    drain=0.094,
    row_streams=0.261,
    store_stalls=0.233,
    launch=2.25,
    ramp=0.537,
    large_group=0.676,
    closing_latency=0.000911,
    partial_bytes=9.98e5,
    merge=1.91,
    merge_level=0.0351,
    ticket=0.564,
    collected_words=9.91e3,
    rejoin_rate=1.25e5,
)
#: Too few workgroups cost a large GPU many times its time, and too many cost a small one only a
#: pass. So an unknown GPU is filled as a large one, with the registers of a small one.
UNKNOWN = replace(DISCRETE, merges_in_last_workgroup=False)
#: Not measured: a tenth of the units, on the host's memory.
INTEGRATED = replace(
    DISCRETE,
    workgroup_sizes=(256,),
    merges_in_last_workgroup=False,
    units=12,
    resident_threads=1024,
    bandwidth=1e5,
    unit_bandwidth=3e4,
    texel_rate=3e4,
    launch=6,
    merge=7,
    partial_bytes=3e4,
)
#: Not measured: a few slow units, and dispatches that cost far more.
MOBILE = replace(
    INTEGRATED,
    units=6,
    resident_threads=512,
    bandwidth=3e4,
    unit_bandwidth=1e4,
    texel_rate=1e4,
    instruction_rate=4e4,
    latency=0.5,
    barrier=0.5,
    launch=20,
    merge=22,
    partial_bytes=1e4,
)

#: A software rasteriser stands in for a GPU in tests, so it gets a GPU's schedules.
MACHINES: dict[DeviceClass, Machine] = {
    "discrete": DISCRETE,
    "integrated": INTEGRATED,
    "mobile": MOBILE,
    "software": INTEGRATED,
    "cpu": INTEGRATED,
    "unknown": UNKNOWN,
}
