"""The paths that a phone would take, reached by lowering a device's limits."""

from support.checks import check
from support.names import PROFILES, STRATEGIES
from support.sweeps import sweep

WALKS = [((37, 1031), 1), ((1031, 37), 0), ((50_001,), 0)]


@sweep(9, profile=PROFILES, op=("mean", "argmax"), strategy=(None, *STRATEGIES), walk=WALKS)
def test_every_profile(device, profile, op, strategy, walk):
    check(device, op, *walk, strategy=strategy, limits={"profile": profile})


@sweep(3, profile=PROFILES, layout=("tflite-texture2d", "executorch-channels"))
def test_pooling_a_texture_under_every_profile(device, profile, layout):
    limits = {"profile": profile}
    check(device, "mean", (2, 14, 14, 30), (1, 2), of="float16", layout=layout, limits=limits)


@sweep(5, size=(1, 2, 24, 32, 100), strategy=STRATEGIES, of=("float32", "int8"), walk=WALKS)
def test_small_workgroups(device, size, strategy, of, walk):
    check(device, "max", *walk, of=of, strategy=strategy, limits={"workgroup_size": size})


@sweep(4, strategy=STRATEGIES, walk=[((2003, 33), 1), ((33, 2003), 0)])
def test_grids_that_fold_into_more_dimensions(device, strategy, walk):
    limits = {"groups_per_dimension": 13, "workgroup_size": 32}
    check(device, "sum", *walk, strategy=strategy, limits=limits)


@sweep(3, op=("var", "argmax", ("min", "max", "var")), strategy=STRATEGIES, walk=WALKS)
def test_little_shared_memory(device, op, strategy, walk):
    check(device, op, *walk, strategy=strategy, limits={"shared_bytes": 512})


@sweep(2, op=("sum", "logsumexp"), strategy=(None, "split"), walk=WALKS)
def test_without_subgroups(device, op, strategy, walk):
    check(device, op, *walk, strategy=strategy, limits={"subgroups": False})


def test_merges_come_to_an_end_with_one_thread_a_group(device):
    check(device, op="std", data=(32, 127), axis=None, of="uint32", limits={"workgroup_size": 1})
