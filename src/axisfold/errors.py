"""Everything axisfold raises. A message names the cause and the way out."""

import numpy as np


class Error(Exception):
    """The base of every axisfold exception."""


class InvalidValueError(Error, ValueError):
    """An argument has a value that no device could accept."""


class AxisError(Error, np.exceptions.AxisError):
    """An axis is out of range, repeated, or not an integer."""


class UnsupportedError(Error):
    """The request is valid, but this device, layout or strategy cannot serve it."""


class DTypeError(UnsupportedError, InvalidValueError, TypeError):
    """The data is of a type that axisfold does not reduce."""


class LayoutError(UnsupportedError, InvalidValueError):
    """A layout cannot hold this tensor, or give this view of it."""


class OptionError(InvalidValueError, TypeError):
    """A reduction was given an option that it does not have."""


class OutOfRangeError(InvalidValueError, OverflowError):
    """A Python integer does not fit the dtype of the array beside it."""


class MissingMethodError(UnsupportedError, AttributeError):
    """A fused function uses a method of NumPy's arrays that cannot be traced."""


class IndexingError(UnsupportedError, InvalidValueError, IndexError):
    """An index is out of range, or of a kind that gives no view."""


class DeviceError(Error):
    """A driver is missing or has failed."""


class UnknownDeviceError(DeviceError, InvalidValueError):
    """A device name is misspelled, or names a device that this machine lacks."""


# In the other order, Python refuses the call of `__new__` by which Dask unpickles a worker's error.
class OutOfMemoryError(MemoryError, DeviceError):
    """The device cannot hold the data."""
