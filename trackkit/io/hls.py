"""Fetches HLS playlists and segments for FFmpeg, which does not pass `ca_file` on to them."""

import re
import ssl
from http.client import HTTPException
from io import BytesIO
from urllib import request
from urllib.error import HTTPError
from urllib.parse import unquote, urljoin, urlsplit

import av

from trackkit.io import tls

_REFERENCE = re.compile(r'^[^#\s][^\r\n]*|(?<=URI=")[^"]+', re.MULTILINE)


class HlsFetcher:
    """An `io_open` for PyAV. A failed request reads as empty, and its cause is in `failure`."""

    def __init__(self, timeout: float) -> None:
        self.failure: str | None = None
        self._has_playlist = False  # anything else that comes first may be endless, so is not read
        self._timeout, self._logins = timeout, request.HTTPPasswordMgrWithDefaultRealm()
        self._opener = request.build_opener(
            request.HTTPSHandler(context=tls.context()),
            request.HTTPBasicAuthHandler(self._logins),
            request.HTTPCookieProcessor(),
        )

    def __call__(self, url: str, flags: int, options: dict[str, str]) -> BytesIO:
        # It must not raise: PyAV would print the error, with the URL.
        try:
            if re.match(r"https?://", url):
                return BytesIO(self._fetch(url, options))
            if re.match(r"crypto\+https?://", url):
                return BytesIO(self._decrypt(url, options))
            self.failure = "its playlist names something that is not an HTTP URL"
        except HTTPError as error:
            self.failure = f"the server answered {error.code}"
        except (OSError, HTTPException, ValueError, av.FFmpegError) as error:
            cause = error if isinstance(error, ssl.SSLError) else getattr(error, "reason", error)
            plain = getattr(cause, "strerror", None) or "no valid answer"
            self.failure = tls.describe(cause) if isinstance(cause, ssl.SSLError) else plain
        return BytesIO()

    def _fetch(self, url: str, options: dict[str, str]) -> bytes:
        parts, headers = urlsplit(url), {}
        parts, login = parts._replace(netloc=parts.netloc.rpartition("@")[2]), parts
        if login.username:
            user, password = unquote(login.username), unquote(login.password or "")
            self._logins.add_password(None, f"{parts.scheme}://{parts.netloc}", user, password)
        if end := int(options.get("end_offset", 0)):
            headers["Range"] = f"bytes={options.get('offset', 0)}-{end - 1}"
        asked = request.Request(parts.geturl(), headers=headers)
        with self._opener.open(asked, timeout=self._timeout) as response:
            data: bytes = response.read(len(b"#EXTM3U"))
            if data != b"#EXTM3U":
                return data + bytes(response.read()) if self._has_playlist else b""
            self._has_playlist, playlist = True, (data + response.read()).decode()
            # FFmpeg cannot see redirects, so relative references are resolved here.
            base = url if response.url == asked.full_url else response.url
            return _REFERENCE.sub(lambda found: urljoin(base, found[0]), playlist).encode()

    def _decrypt(self, url: str, options: dict[str, str]) -> bytes:
        options = options | {"tls_verify": "1", "ca_file": tls.ca_file()}
        with av.open(url, format="data", options=options, timeout=self._timeout) as container:
            return b"".join(map(bytes, container.demux()))
