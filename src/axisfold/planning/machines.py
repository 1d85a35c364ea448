"""What the cost model assumes of each class of GPU. Times are in microseconds."""

from dataclasses import dataclass, replace

from axisfold.planning.limits import DeviceClass


@dataclass(frozen=True)
class Machine:
    """Rates are for a microsecond. A unit is the part of a GPU that runs whole workgroups."""

    workgroup_sizes: tuple[int, ...]
    units: float
    resident_lanes: float  # that a unit holds at a time
    resident_groups: float
    registers: float  # of a unit
    simd_width: int

    # What a device can do at once.
    bandwidth: float  # bytes from memory
    burst_overhead: float  # bytes' worth of time lost on each unbroken stretch
    unit_bandwidth: float  # bytes that a unit draws from the shared cache
    unit_store_bandwidth: float
    request_rate: float  # cache lines that a unit asks for
    lookup_rate: float  # cache lines that a unit looks up
    instruction_rate: float  # lane instructions that a unit runs
    group_start: float  # a unit's time to start a workgroup
    sharing: float  # the power of the soft maximum over all of these

    # What one workgroup waits for.
    latency: float  # of a trip's loads
    load_issue: float  # of each load
    instruction_latency: float
    barrier: float

    # Shares of the time that are lost.
    spill: float
    last_wave: float
    drain: float

    # What a pass costs beyond its work.
    launch: float  # a dispatch with its barrier
    ramp: float  # until memory runs at full speed, for a pass of `ramp_bytes` or more
    ramp_bytes: float
    merge: float  # the second pass of a split
    merge_level: float  # for each doubling of the parts
    merge_bandwidth: float
    burst_power: float
    scatter: float
    scatter_power: float
    overfetch: float
    write_cost: float
    partial_cost: float
    closing_latency: float
    ticket: float
    unit_sharing: float
    uneven: float
    closing_rate: float
    tail: float
    collect: float
    collect_rate: float
    ticket_rate: float
    rejoin: float


#: The first six describe a large GPU. `benchmarks/fit.py` fitted the rest to timings from an H100
#: and an H200; they work together to rank schedules, and are not each a hardware figure.
DISCRETE = Machine(
    workgroup_sizes=(128, 256, 512, 1024),
    units=132,
    resident_lanes=2048,
    resident_groups=32,
    registers=65536,
    simd_width=32,
    bandwidth=3.22e6,
    burst_overhead=0.666,
    unit_bandwidth=9.82e4,
    unit_store_bandwidth=6.1e4,
    request_rate=4.4e3,
    lookup_rate=5e3,
    instruction_rate=3.32e5,
    group_start=0.0616,
    sharing=1.99,
    latency=0.103,
    load_issue=0.0133,
    instruction_latency=0.00193,
    barrier=0.175,
    spill=0.0724,
    last_wave=0.0771,
    drain=0.0201,  # not fitted: one-trip groups of 1024 ran 15 to 20% behind those of 256
    launch=1.92,
    ramp=0.669,
    ramp_bytes=4.83e5,
    merge=1.53,
    merge_level=0.0841,
    merge_bandwidth=2e7,
    burst_power=0.591,
    scatter=0.1,
    scatter_power=0.25,
    overfetch=0.001,
    write_cost=0.859,
    partial_cost=2.4,
    closing_latency=0.000344,
    ticket=0.003,
    unit_sharing=5.72,
    uneven=0.02,
    closing_rate=3.25e5,
    tail=0.005,
    collect=1.17,
    collect_rate=5.42e3,
    ticket_rate=1.65e4,
    rejoin=0.007,
)
#: Not measured: a tenth of the units, on the host's memory.
INTEGRATED = replace(
    DISCRETE,
    workgroup_sizes=(256,),
    units=12,
    resident_lanes=1024,
    bandwidth=1e5,
    unit_bandwidth=3e4,
    launch=6,
    merge=7,
    merge_bandwidth=1e5,
)
#: Not measured: a few slow units, and dispatches that cost far more.
MOBILE = replace(
    INTEGRATED,
    units=6,
    resident_lanes=512,
    bandwidth=3e4,
    unit_bandwidth=1e4,
    instruction_rate=4e4,
    latency=0.5,
    barrier=0.5,
    launch=20,
    merge=22,
    merge_bandwidth=3e4,
)

#: A software rasteriser stands in for a GPU in tests, so it gets a GPU's schedules.
MACHINES: dict[DeviceClass, Machine] = {
    "discrete": DISCRETE,
    "integrated": INTEGRATED,
    "mobile": MOBILE,
    "software": INTEGRATED,
    "cpu": INTEGRATED,
}
