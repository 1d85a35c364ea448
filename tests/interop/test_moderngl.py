"""What is particular to OpenGL: one current context, one thread, and state that all share."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import axisfold as af

pytestmark = pytest.mark.runtime("opengl")

GL_SAMPLER_BINDING = 0x8919
GL_SHADER_STORAGE_BUFFER_BINDING = 0x90D3
GL_SRGB8_ALPHA8 = 0x8C43
GL_UNIFORM_BUFFER_BINDING = 0x8A28
#: The lowest that docs/interop.md leaves to the user.
FREE_STORAGE_BINDING, FREE_UNIFORM_BINDING = 5, 1


def test_the_context_stays_current_and_keeps_its_other_bindings(gl_owner):
    from axisfold.runtimes.opengl.functions import Functions

    context, data = gl_owner.context, np.arange(8, dtype=np.float32)
    buffer, sampler = gl_owner.buffer(data.tobytes()), context.sampler()
    buffer.bind_to_storage_buffer(FREE_STORAGE_BINDING)
    buffer.bind_to_uniform_block(FREE_UNIFORM_BINDING)
    sampler.use(0)
    results = af.stats(af.wrap(buffer, dtype="float32"), ("min", "max", "sum", "mean", "argmax"))
    assert [each.item() for each in results] == [0, 7, 28, 3.5, 7]
    assert af.sum(data, device="opengl") == 28  # in a context of our own

    gl = Functions(context)
    assert gl.integer(GL_SHADER_STORAGE_BUFFER_BINDING, FREE_STORAGE_BINDING) == buffer.glo
    assert gl.integer(GL_UNIFORM_BUFFER_BINDING, FREE_UNIFORM_BINDING) == buffer.glo
    assert gl.integer(GL_SAMPLER_BINDING) == sampler._glo
    assert (buffer.read(), context.error) == (data.tobytes(), "GL_NO_ERROR")
    sampler.release()


def test_a_texture_is_read_whatever_its_filter_and_with_three_channels(gl_owner):
    import moderngl

    x = np.arange(45, dtype=np.uint8).reshape(3, 5, 3)
    texture = gl_owner.texture(x[None])
    texture.filter = incomplete = (moderngl.LINEAR_MIPMAP_LINEAR, moderngl.LINEAR)
    assert af.wrap(texture).sum((0, 1)).numpy().tolist() == x.sum((0, 1)).tolist()
    assert texture.filter == incomplete


def test_an_srgb_texture_gives_no_stored_integers_and_an_rgb_one_is_no_out(gl_owner):
    srgb = gl_owner.context.texture((1, 1), 4, bytes([128] * 4), internal_format=GL_SRGB8_ALPHA8)
    assert af.wrap(srgb)[0, 0, 0].item() == pytest.approx(0.216, abs=0.002)
    with pytest.raises(af.UnsupportedError, match=r"sRGB.* not as uint8"):
        af.wrap(srgb, dtype="uint8")
    with pytest.raises(af.InvalidValueError, match="not RGB ones"):
        af.wrap(gl_owner.texture(np.ones((1, 1, 1, 3), np.float32)))[...] = 0


def test_two_textures_are_read_whatever_their_filters(gl_owner):
    x = np.arange(6, dtype=np.int32).reshape(1, 2, 3, 1)
    first, second = (af.wrap(gl_owner.texture(x, "3d")) for _ in range(2))
    second.native.filter = (gl_owner.context.LINEAR_MIPMAP_LINEAR, gl_owner.context.LINEAR)
    assert af.vecdot(first, second, axis=None).item() == 55


def test_an_earlier_error_of_the_users_is_not_taken_for_ours(gl_owner):
    wrapped = af.wrap(gl_owner.buffer(np.ones(4, np.float32).tobytes()), dtype="float32")
    gl_owner.context.enable_direct(0xFFFF)
    assert wrapped.sum().item() == 4


def test_another_thread_is_refused(gl_owner):
    wrapped = af.wrap(gl_owner.buffer(np.ones(4, np.float32).tobytes()), dtype="float32")
    with ThreadPoolExecutor(1) as pool, pytest.raises(af.DeviceError, match="its own thread"):
        pool.submit(wrapped.sum).result()
    assert wrapped.sum().item() == 4


def test_a_buffer_that_shrank_and_textures_that_no_kernel_reads_are_refused(gl_owner):
    buffer = gl_owner.buffer(bytes(64))
    wrapped = af.wrap(buffer, dtype="float32")
    buffer.orphan(16)
    with pytest.raises(af.DeviceError, match="shrunk"):
        wrapped.sum()
    with pytest.raises(af.UnsupportedError, match="depth"):
        af.wrap(gl_owner.context.depth_texture((4, 4)))
    buffer.release()
    with pytest.raises(af.InvalidValueError, match="released"):
        af.wrap(buffer, dtype="float32")
