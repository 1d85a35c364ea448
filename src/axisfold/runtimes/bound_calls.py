"""C calls whose arguments are fixed ahead, for the commands that every dispatch repeats.

They keep the GIL, since taking it back from a busy thread costs 5 ms each time. So they are only
for functions that never wait.
"""

import ctypes
from collections.abc import Callable
from functools import partial

Call = Callable[[], object]


def binder(address: int) -> Callable[..., Call]:
    """Fixes the arguments of the function at `address`.

    Declared types would be checked on every call. Without them, an `int` is a C int, None is a
    null pointer, and anything wider must be a ctypes value.
    """
    function = ctypes.PYFUNCTYPE(None)(address)
    function.argtypes = None  # type: ignore[assignment]
    return partial(partial, function)
