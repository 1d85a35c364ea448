"""Options that are on or off."""

import numpy as np

from axisfold.errors import InvalidValueError


def as_flag(option: str, value: object) -> bool:
    if value is None or isinstance(value, int | np.integer | np.bool_):
        return bool(value)
    raise InvalidValueError(f"{option} must be True or False, not {value!r}")
