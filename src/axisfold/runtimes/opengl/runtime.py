"""The `Runtime` protocol on a ModernGL context that is current on the calling thread."""

from collections.abc import Sequence
from functools import cached_property, partial

from axisfold.dialects.shader import Shader, Target
from axisfold.errors import OutOfMemoryError
from axisfold.runtimes.base import Binding, Bytes, Dispatch
from axisfold.runtimes.holding_back import Spinner
from axisfold.runtimes.opengl.capabilities import read_limits
from axisfold.runtimes.opengl.es_resources import EsResources
from axisfold.runtimes.opengl.functions import Context, Functions
from axisfold.runtimes.opengl.recording import Program, Recorder, Recording
from axisfold.runtimes.opengl.resources import Resource, Resources
from axisfold.runtimes.opengl.timing import Stopwatch
from axisfold.runtimes.texture_limits import check_texture_size
from axisfold.tensors.storage import TextureFormat


class ContextRuntime:
    """Has no thread of its own, and never changes which context is current.

    It leaves these changed: the program, uniform buffer 0, the storage buffer, texture or image
    unit of each slot, the active texture unit, and the two copy-buffer targets.
    """

    target: Target = "gles"

    def __init__(self, context: Context) -> None:
        self._context = context
        self._gl = gl = Functions(context)
        with gl.checking("read the device's limits"):
            self.limits = read_limits(context, gl)
        self._resources = (EsResources if gl.is_es else Resources)(context, gl)
        self._recorder = Recorder(context, gl)

    def allocate(self, nbytes: int) -> Resource:
        self._check_fits(nbytes)
        return self._resources.buffer(nbytes)

    def allocate_texture(self, format: TextureFormat) -> Resource:
        check_texture_size(format, self.limits)
        self._check_fits(format.nbytes)
        return self._resources.texture(format)

    def release(self, handle: Resource | Recording) -> None:
        if isinstance(handle, Recording):
            self._recorder.release(handle)
        else:
            handle.native.release()  # the driver keeps it for as long as queued work needs it

    def write(self, buffer: Resource, data: Bytes, offset: int = 0) -> None:
        self._resources.write(buffer, data, offset)

    def read(self, buffer: Resource, into: Bytes, offset: int = 0) -> None:
        self._resources.read(buffer, into, offset)

    def write_texture(self, texture: Resource, data: Bytes) -> None:
        self._resources.write_texture(texture, data)

    def read_texture(self, texture: Resource, into: Bytes) -> None:
        self._resources.read_texture(texture, into)

    def compile(self, shader: Shader) -> Program:
        with self._gl.checking("compile a shader"):
            return Program(self._context.compute_shader(shader.text), shader.slots)

    def record(self, dispatches: Sequence[Dispatch]) -> Recording:
        return self._recorder.record(dispatches)

    def submit(self, recordings: Sequence[Recording], next_read: Binding | None = None) -> None:
        for recording in recordings:
            recording.issue()
        self._gl.flush()
        self._gl.check("run a kernel")

    def time(self, recording: Recording, repeats: int) -> list[float]:
        run = partial(self._stopwatch.time_run, recording)
        return self._spinner.time(run, len(recording.calls), repeats)

    def synchronize(self) -> None:
        self._gl.finish()
        self._gl.check("finish its queued work")

    @cached_property
    def _stopwatch(self) -> Stopwatch:
        return Stopwatch(self._gl, self._recorder)

    @cached_property
    def _spinner(self) -> Spinner:
        return Spinner(self)

    def _check_fits(self, nbytes: int) -> None:
        if nbytes > self.limits.buffer_bytes:
            raise OutOfMemoryError(
                f"{nbytes:,} bytes is more than the {self.limits.buffer_bytes:,} that OpenGL "
                "allows in one allocation; use a smaller array or another API"
            )
