"""Times a recording on the device's clock."""

import ctypes

from axisfold.runtimes.base import Dispatch
from axisfold.runtimes.opengl.functions import Functions
from axisfold.runtimes.opengl.recording import GL_SHADER_STORAGE_BARRIER_BIT, Recorder, Recording

GL_QUERY_RESULT = 0x8866
GL_QUERY_RESULT_AVAILABLE = 0x8867
GL_TIMESTAMP = 0x8E28


class Stopwatch:
    def __init__(self, gl: Functions, recorder: Recorder) -> None:
        self._gl = gl
        self._recorder = recorder
        queries = (ctypes.c_uint * 2)()
        gl.gen_queries(len(queries), queries)
        self._start, self._end = queries

    def time_run(self, recording: Recording, spin: Dispatch) -> tuple[float, bool]:
        """The recording's seconds, and whether the spin outlasted the issuing of it."""
        gl = self._gl
        spinning = self._recorder.record([spin])
        spinning.issue()
        self._stamp(self._start)
        recording.issue()
        self._stamp(self._end)
        gl.flush()
        lasted = not gl.query(self._start, GL_QUERY_RESULT_AVAILABLE)
        gl.finish()
        self._recorder.release(spinning)
        nanoseconds = gl.query(self._end, GL_QUERY_RESULT) - gl.query(self._start, GL_QUERY_RESULT)
        gl.check("time a kernel")
        return nanoseconds * 1e-9, lasted

    def _stamp(self, query: int) -> None:
        self._gl.memory_barrier(GL_SHADER_STORAGE_BARRIER_BIT)  # after the last kernel, for certain
        self._gl.query_counter(query, GL_TIMESTAMP)
