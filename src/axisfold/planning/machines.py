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
    bandwidth: float  # bytes to and from memory
    unit_bandwidth: float  # bytes that a unit draws from the shared cache
    unit_store_bandwidth: float
    lookup_rate: float  # cache lines that a unit looks up
    instruction_rate: float  # lane instructions that a unit runs
    group_start: float  # a unit's time to start a workgroup
    sharing: float  # the power of the soft maximum over memory, units and waiting

    # What one workgroup waits for.
    latency: float  # of a trip's loads
    load_issue: float  # of each load
    instruction_latency: float
    barrier: float
    ticket: float

    # Shares of the time that are lost; `cost.py` shows what each is multiplied by.
    partial_lines: float  # to loads that use only part of a cache line
    partial_blocks: float  # the same in a texture
    single_rows: float  # to reading a texture by single rows
    scatter: float  # to many parts
    drain: float
    lone_group: float  # which leaves its unit idle at each of its barriers
    store_stalls: float  # with too few lanes to hide the stores

    # What a pass costs beyond its work.
    launch: float  # a dispatch with its barrier
    ramp: float  # until memory runs at full speed
    large_group: float
    crowding: float  # a lane that wants more registers than its share
    closing_latency: float  # of each instruction after the loop
    closing_rate: float

    # What a split costs. The times for words and bytes grow with their square roots.
    partial_bytes: float  # that take a microsecond to write and read back
    merge: float  # a second pass
    merge_level: float  # for each doubling of its parts
    collected_words: float  # that the last workgroup collects in a microsecond, with no such pass
    rejoin_rate: float  # its lane instructions

    @property
    def lane_registers(self) -> float:
        """The most with which a unit is full."""
        return self.registers / self.resident_lanes


#: The first six describe a large GPU. `benchmarks/fit.py` fitted the rest to timings from an H100;
#: they work together to rank schedules, and are not each a hardware figure.
DISCRETE = Machine(
    workgroup_sizes=(128, 256, 512, 1024),
    units=132,
    resident_lanes=2048,
    resident_groups=32,
    registers=65536,
    simd_width=32,
    bandwidth=3.52e6,
    unit_bandwidth=1.1e5,
    unit_store_bandwidth=1.05e5,
    lookup_rate=6.84e4,
    instruction_rate=5.62e5,
    group_start=0.0387,
    sharing=1.54,
    latency=0.0995,
    load_issue=0.00494,
    instruction_latency=0.000874,
    barrier=0.0721,
    ticket=0.602,
    partial_lines=0.018,
    partial_blocks=0.089,
    single_rows=0.0621,
    scatter=0.00619,
    drain=0.0506,
    lone_group=0.02,
    store_stalls=0.292,
    launch=2.24,
    ramp=0.484,
    large_group=0.736,
    crowding=0.262,
    closing_latency=0.000608,
    closing_rate=1.75e6,
    partial_bytes=8.61e5,
    merge=1.26,
    merge_level=0.0817,
    collected_words=1.24e4,
    rejoin_rate=1.34e5,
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
    partial_bytes=3e4,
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
    partial_bytes=1e4,
)

#: A software rasteriser stands in for a GPU in tests, so it gets a GPU's schedules.
MACHINES: dict[DeviceClass, Machine] = {
    "discrete": DISCRETE,
    "integrated": INTEGRATED,
    "mobile": MOBILE,
    "software": INTEGRATED,
    "cpu": INTEGRATED,
}
