"""Random cases against the oracle. A failure prints the command that repeats it."""

from support.checks import check
from support.drawing import draw_case
from support.sweeps import sweep


@sweep(30, slow=8, long=180, number=range(1300))
def test_random_case(device, number):
    check(device, **draw_case(f"{device.api} {number}"))
