"""Arrays of pyclesperanto, PyTorch and other libraries that speak DLPack."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axisfold as af
from support.every_kind import centred
from support.machine import needs_module, open_device

pytestmark = pytest.mark.filterwarnings("error:this array of")

X = np.random.default_rng(0).integers(0, 40, (3, 4, 5)).astype(np.float32)
#: Each as axisfold and as NumPy spell it.
CALLS = {
    "max": (lambda x: af.max(x, 0), lambda x: x.max(0)),
    "weights": (lambda x: af.vecdot(X, x), lambda x: np.vecdot(x, x)),
    "fused": (lambda x: centred(x, 1), lambda x: centred.__wrapped__(x, 1)),
    "cumsum": (lambda x: af.cumsum(x, 1), lambda x: x.cumsum(1)),
    "histogram": (lambda x: af.histogram(x, 4)[0], lambda x: np.histogram(x, 4)[0]),
    "median": (af.median, np.median),
}


class OnCuda:
    """As CuPy's: it gives the host a copy only if DLPack asks for one."""

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None, **options):
        if dl_device != (1, 0):
            raise BufferError("this is on the GPU")
        return X.__dlpack__(**options)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("no implicit copies")


@pytest.fixture(scope="module")
def cle():
    open_device("opencl")
    return needs_module("pyclesperanto")


@pytest.mark.runtime("opencl")
@pytest.mark.parametrize(
    "call", [pytest.param(n, marks=[] if n == "max" else pytest.mark.long) for n in CALLS]
)
def test_pyclesperantos_array_is_reduced_in_place(cle, call):
    ours, numpys = CALLS[call]
    image = cle.push(X)
    counters = af.wrap(image).device.counters
    dispatches, uploaded = counters.dispatches, counters.uploaded_bytes
    found = ours(image)
    assert isinstance(found, np.ndarray | np.generic)
    assert_array_equal(found, numpys(X))
    assert counters.dispatches > dispatches
    assert counters.uploaded_bytes - uploaded < X.nbytes * (1 + (call == "weights"))


@pytest.mark.runtime("opencl")
def test_a_result_goes_back_to_pyclesperanto(cle):
    image, projection = cle.push(X), cle.create(X.shape[1:])
    out = af.wrap(projection)
    assert af.max(image, 0, out=out, device=out.device).native is projection
    assert_array_equal(cle.pull(projection), X.max(0))


@pytest.mark.long
@pytest.mark.runtime("opencl")
def test_pyclesperantos_own_work_is_finished_first(cle):
    ones = cle.push(np.ones((64, 256, 256), np.float32))
    for added in (1, 2, 3):
        assert af.min(cle.mean_filter(ones + added, radius_x=3, radius_y=3)) == 1 + added


@pytest.mark.runtime("opencl")
@pytest.mark.parametrize("call", [af.sum, af.asarray])
def test_a_way_through_the_host_warns_once_at_the_callers_line(cle, call):
    with pytest.warns(RuntimeWarning, match="pyclesperanto.* through the host") as caught:
        found = call(cle.push(X), device="numpy")
    assert np.asarray(found).sum() == X.sum()
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.runtime("opencl")
def test_memory_that_is_not_lent_goes_through_the_host(cle, monkeypatch):
    monkeypatch.setenv("AXISFOLD_DEVICE", "numpy")
    image = cle.push(X, mtype="image")
    with pytest.warns(RuntimeWarning, match="through the host"):
        assert af.sum(image) == X.sum()
    with pytest.raises(af.UnsupportedError, match="does not lend"):
        af.wrap(image)


def test_an_array_on_cuda_goes_through_the_host():
    with pytest.warns(RuntimeWarning, match="through the host; download"):
        assert af.sum(OnCuda(), device="numpy") == X.sum()


def test_a_bfloat16_tensor_keeps_its_dtype_and_strides():
    torch, device = needs_module("torch"), af.device("numpy")
    tensor = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True).permute(2, 0, 1)
    x = X.transpose(2, 0, 1)
    for found, wanted in [
        (af.max(tensor, 0, device=device), x.max(0)),
        (af.asarray(tensor, device).numpy(), x),
        (centred(tensor, 1, device=device), centred.__wrapped__(x, 1)),
    ]:
        assert found.dtype.name == "bfloat16"
        assert_array_equal(found.astype(np.float32), wanted)


@pytest.mark.long
def test_a_pygfx_texture_is_told_where_its_own_is():
    with pytest.raises(af.InvalidValueError, match="_wgpu_object"):
        af.wrap(needs_module("pygfx").Texture(X, dim=3))
