"""The studio's HTTP server, which answers only the link that it printed."""

import json
import secrets
import signal
import socket
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from math import inf, isfinite
from pathlib import Path
from threading import Lock, Thread
from typing import Any

import cv2
import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trackkit.core.errors import InputError, without_secrets
from trackkit.core.files import logger
from trackkit.core.part import called
from trackkit.studio.outputs import ChangedOnDiskError
from trackkit.studio.session import Session

HOST, MAX_REQUEST = "127.0.0.1", 1 << 20  # bytes
SECOND_THOUGHTS = 10.0  # seconds within which a second Ctrl-C discards unsaved work
STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """Other users of the machine lack the token, and other sites have another Host or Origin."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"{host}:{port}" for host in (HOST, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        headers, given = Headers(scope=scope), [*scope["path"].split("/"), ""][1]
        own = f"http://{headers.get('host')}"
        app = self._app
        if not (
            headers.get("host") in self._hosts
            and headers.get("origin", own) == own
            and secrets.compare_digest(given.encode(errors="replace"), self._token)
        ):
            app = PlainTextResponse("Open the whole link that trackkit studio printed.", 403)
        await app(scope, receive, with_headers)


def create_app(session: Session, token: str, port: int) -> ASGIApp:
    lock = Lock()

    def state(_: Request) -> Response:
        return _json(session.state())

    def image(request: Request) -> Response:
        pixels = called(session.scene.image, request.query_params)
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
        return Response(jpeg.tobytes(), media_type="image/jpeg")

    def run(action: Callable[..., Any], arguments: Any) -> Response:
        with lock:
            return _json({"result": called(action, arguments), "state": session.state()})

    async def act(request: Request) -> Response:
        tab, name = session.tabs.get(request.path_params["tab"]), request.path_params["action"]
        if tab is None or name not in tab.ACTIONS:
            return PlainTextResponse("The studio has no such action.", 404)
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_REQUEST:
            return PlainTextResponse("The request is empty or too long.", 413)
        if not isinstance(arguments := await request.json(), dict):
            raise InputError("The request must be a JSON object.")
        return await run_in_threadpool(run, getattr(tab, name), arguments)

    def refusal(_: Request, error: Exception) -> Response:
        status = 409 if isinstance(error, ChangedOnDiskError) else 400
        return Response(
            without_secrets(str(error)).encode(errors="replace"), status, media_type="text/plain"
        )

    routes = [
        Route("/state", state),
        Route("/image", image),
        Route("/{tab}/{action}", act, methods=["POST"]),
        Mount("/", StaticFiles(directory=STATIC, html=True)),
    ]
    handlers: Any = dict.fromkeys((ValueError, OverflowError, OSError), refusal)
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)
    return Guard(app, token, port)


def _json(value: Any) -> Response:
    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return plain(item.tolist())
        if isinstance(item, dict):
            return {key: plain(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return list(map(plain, item))
        return None if isinstance(item, float) and not isfinite(item) else item

    return Response(json.dumps(plain(value)), media_type="application/json")


class Studio(uvicorn.Server):
    """It listens from when it is made. `serve_forever` answers until Ctrl-C."""

    def __init__(self, session: Session, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise InputError(f"Cannot listen on port {port}: {error.strerror}.") from None
        token, port = secrets.token_urlsafe(24), self._socket.getsockname()[1]
        self.link, self._session, self._warned_at = f"http://{HOST}:{port}/{token}/", session, -inf
        app = create_app(session, token, port)
        super().__init__(uvicorn.Config(app, log_level="error", lifespan="off", ws="none"))

    def serve_forever(self, opens_browser: bool = False) -> None:
        if opens_browser:
            Thread(target=webbrowser.open, args=[self.link], daemon=True).start()
        with self._socket, suppress(KeyboardInterrupt):
            self.run([self._socket])

    def handle_exit(self, sig: int, frame: Any) -> None:
        unsaved = [name for name, output in self._session.outputs.items() if output.is_unsaved]
        if (
            unsaved
            and sig == signal.SIGINT
            and time.monotonic() > self._warned_at + SECOND_THOUGHTS
        ):
            self._warned_at = time.monotonic()
            logger.warning(
                "Not saved: %s. Save in the page, or press Ctrl-C again.", ", ".join(unsaved)
            )
        else:
            super().handle_exit(sig, frame)
