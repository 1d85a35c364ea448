"""Values on the host."""

from typing import Any

from numpy.typing import NDArray

Values = NDArray[Any]
