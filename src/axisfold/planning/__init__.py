"""From a problem and a device's limits to a recipe of passes. No driver, clock or file."""

from axisfold.planning import copies, problems  # noqa: F401
