"""Opening a URL with FFmpeg, with errors that give the cause and never the URL."""

import errno
from contextlib import suppress
from typing import Any

import av

from trackkit.core.errors import InputError
from trackkit.io import tls
from trackkit.io.hls import HlsFetcher
from trackkit.io.urls import name_of, scheme_of

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp")
HTTP_SCHEMES = ("http", "https")
OPEN_TIMEOUT = 10.0  # seconds
READ_TIMEOUT = 10.0  # seconds of silence that count as a break
HLS_READ_TIMEOUT = 30.0  # seconds; HLS is silent for as long as a segment lasts

# Probing a live stream takes real time, so it is kept short. The frame rate is measured later.
LIVE_OPTIONS = {
    "analyzeduration": "500000",  # microseconds
    "fpsprobesize": "0",  # frames
    "formatprobesize": "16384",  # bytes
    "live_start_index": "-1",  # HLS begins with its newest segment
}


def open_url(url: str, options: dict[str, str] | None = None) -> av.container.InputContainer:
    scheme, refusal = scheme_of(url), f"Cannot open {name_of(url)}"
    if scheme not in SCHEMES:
        raise InputError(f"{refusal}: a URL starts with {', '.join(SCHEMES)}.")
    url = scheme + url[len(scheme) :]  # FFmpeg knows schemes in lower case only
    options = {"rtsp_transport": "tcp"} | (options or {})
    if scheme in tls.PORTS:
        options |= {"tls_verify": "1", "ca_file": tls.ca_file()}
    try:
        container = _open(url, options)
    except InputError as error:
        cause = str(error)
    except av.FFmpegError as error:
        cause = describe(error)
        if scheme in tls.PORTS and error.errno == errno.EIO:
            cause = tls.handshake_failure(url, OPEN_TIMEOUT) or cause
    else:
        if container.streams.video:
            return container
        container.close()
        cause = "it has no video"
    # Raised out here, so that it has no link to FFmpeg's error, which holds the URL.
    raise InputError(f"{refusal}: {cause}.")


def describe(error: av.FFmpegError) -> str:
    return "no answer" if isinstance(error, av.ExitError) else str(error.strerror)


def _open(url: str, options: dict[str, str]) -> av.container.InputContainer:
    is_playlist = ".m3u" in url.lower()
    timeout: Any = OPEN_TIMEOUT, HLS_READ_TIMEOUT if is_playlist else READ_TIMEOUT
    try:
        return av.open(url, options=options, timeout=timeout)
    except av.FFmpegError as error:
        # HLS fails in these two ways when FFmpeg has no roots to verify its segments with.
        may_be_hls = isinstance(error, av.InvalidDataError) or (
            is_playlist and error.errno == errno.EIO
        )
        if not (may_be_hls and scheme_of(url) in HTTP_SCHEMES):
            raise
        fetcher = HlsFetcher(READ_TIMEOUT)
        options = options | {"http_persistent": "0", "http_multiple": "0"}
        with suppress(av.FFmpegError):
            return av.open(url, format="hls", options=options, timeout=timeout, io_open=fetcher)
        if fetcher.failure:
            raise InputError(fetcher.failure) from None
        raise
