"""Random functions against their own text in NumPy."""

import pytest

import axisfold as af
from support.expressions import check_function
from support.schedules import as_discrete, every_job_is_large
from support.sweeps import sweep

RESTRICTIONS = {
    "mali": {"profile": "mali"},
    "baseline": {"profile": "gles-baseline", "groups_per_dimension": 5},
    "chunks": {"binding_bytes": 4096},
    "no subgroups": {"subgroups": False, "workgroup_size": 16},
}


@sweep(20, slow=4, long=120, seed=range(5000))
def test_random_functions(device, seed):
    check_function(device, seed)


@sweep(8, slow=2, long=50, seed=range(5000), limits=RESTRICTIONS)
def test_under_lower_limits(device, seed, limits):
    check_function(device.restricted(**RESTRICTIONS[limits]), seed)


@sweep(6, slow=2, long=40, seed=range(5000), strategy=["serial", "workgroup", "split"])
def test_under_each_strategy(device, seed, strategy):
    check_function(device, seed, strategy)


@sweep(6, slow=1, long=40, seed=range(5000))
def test_as_large_jobs_on_a_discrete_gpu(device, seed):
    if device.api == "opencl" and not device.is_gpu:
        device = device.restricted(workgroup_size=32)  # PoCL compiles large workgroups slowly.
    with every_job_is_large():
        check_function(as_discrete(device), seed)


@pytest.mark.parametrize("batch", range(4))
def test_on_the_numpy_device(batch):
    for seed in range(25 * batch, 25 * batch + 25):
        check_function(af.device("numpy"), seed)
