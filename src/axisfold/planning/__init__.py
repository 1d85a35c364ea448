"""From a problem and a device's limits to a recipe of passes. No driver, clock or file."""

from axisfold.planning import maps, order, problems, scans  # noqa: F401
from axisfold.planning.counts import passes as count_passes  # noqa: F401
from axisfold.planning.fusion import graphs  # noqa: F401
