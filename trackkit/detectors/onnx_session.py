"""Opens an ONNX Runtime session on the device that was asked for."""

import io
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from tempfile import TemporaryFile
from typing import Any

from trackkit.core.errors import InputError, import_extra, unknown_name
from trackkit.core.files import PathLike

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
MAX_CAUSE = 700  # characters of ONNX Runtime's log in a message
_STDERR = 2
_CAPTURING = threading.Lock()
# Colours, time stamps, rules and places in ONNX Runtime's source.
_LOG_NOISE = re.compile(
    r"\x1b\[[\d;]*m|\x00|\d{4}-\S+ \S+ \[[EW]:[^]]*]|\*{3,}|\S+\.cc:\d+ .*?(?=\[ONNXRuntimeError])"
)


def open_session(weights: PathLike, device: str | None, cores: int) -> Any:
    """A named device that does not start is an error; the default one gives way to the CPU."""
    runtime = import_extra("onnxruntime", extra="onnx")
    provider, settings = _provider(device, runtime.get_available_providers())
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # its errors reach us as exceptions
    options.intra_op_num_threads = 0 if cores == os.cpu_count() else cores  # 0: physical ones
    # Threads that spin on between frames would starve the video's decoder and encoder.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session, log = None, io.StringIO()
    if provider != CPU:
        # When a provider fails to load, ONNX Runtime prints why and carries on without it.
        with _output_into(log):
            try:
                providers = [(provider, settings), CPU]
                session = runtime.InferenceSession(str(weights), options, providers)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                log.write(str(error))
        if session is not None and provider in session.get_providers():
            session.disable_fallback()  # or a failure in mid-run would move it to the CPU
            sys.stderr.write(log.getvalue())
            return session
    try:
        session = session or runtime.InferenceSession(str(weights), options, [CPU])
    except Exception as error:
        raise InputError(f"{weights} is not an ONNX model, or is truncated.") from error
    if provider != CPU:
        cause = " ".join(_LOG_NOISE.sub("", log.getvalue()).split())[:MAX_CAUSE]
        failure = f"{provider} did not start. {cause}".strip()
        if device:
            raise InputError(f"Cannot use the device {device!r}: {failure}")
        print(f"Running on the CPU: {failure}", file=sys.stderr)
    return session


def _provider(device: str | None, available: list[str]) -> tuple[str, dict[str, str]]:
    kind, _, index = (device or ("cuda" if CUDA in available else "cpu")).lower().partition(":")
    provider = {"cpu": CPU, "cuda": CUDA, "mps": "CoreMLExecutionProvider"}.get(kind)
    if provider is None or not (index or "0").isdecimal():
        raise unknown_name("device", device, ["cpu", "cuda", "cuda:1", "mps"])
    if provider not in available:
        raise InputError(
            f"This ONNX Runtime cannot use {device}. For CUDA, replace it with onnxruntime-gpu."
        )
    return provider, {"device_id": index} if index else {}


@contextmanager
def _output_into(log: io.StringIO) -> Iterator[None]:
    """Collects what Python code prints and what native code writes to standard error."""
    with _CAPTURING, TemporaryFile() as file, redirect_stdout(log):
        original = os.dup(_STDERR)
        os.dup2(file.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original, _STDERR)
            os.close(original)
            file.seek(0)
            log.write(file.read().decode(errors="replace"))
