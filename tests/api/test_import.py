"""What `import axisfold` leaves for later."""

from support.processes import run_python

BFLOAT16_ON_DEMAND = """
import sys
import numpy as np
import axisfold as af
x = np.ones((2, 3), np.float16)
assert af.mean(x, device="numpy") == 1
print("ml_dtypes" in sys.modules, af.sum(x, dtype="bfloat16", device="numpy").dtype)
"""


def test_ml_dtypes_waits_until_bfloat16_is_used():
    assert run_python("-c", BFLOAT16_ON_DEMAND) == "False bfloat16\n"
