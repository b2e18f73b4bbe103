"""Cameras and file servers on loopback, whose frames show their own numbers."""

import base64
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import av
import cv2
import numpy as np
from support import unavailable

PASSWORD = "hunter2"
BITS, STRIPE = 16, 20  # a frame's number is drawn as 16 stripes of 20 pixels


def numbered(number):
    stripes = (number >> np.arange(BITS) & 1).astype(np.uint8) * 255
    return np.tile(stripes.repeat(STRIPE)[None, :, None], (240, 1, 3))


def number_of(image):
    return int((image[120, STRIPE // 2 :: STRIPE, 1] > 127) @ (1 << np.arange(BITS)))


def read(frames):
    return [(seconds, number_of(image)) for seconds, image in frames]


def time_errors(frames, fps):
    """How far each of `read`'s times is from the truth, in seconds, counted from the first."""
    errors = np.array([seconds - number / fps for seconds, number in frames])
    return np.abs(errors - errors[0])


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def program(name):
    return shutil.which(name) or unavailable(f"needs {name} on the PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def encode(target, format, frames, fps=20, gop=5, coding=None, **muxing):
    """Write (stamp, image) pairs as H.264. Stamps count frames."""
    options = {"flush_packets": "1"} | muxing
    with av.open(target, "w", format, container_options=options, timeout=60) as muxer:
        settings = {"preset": "ultrafast", "tune": "zerolatency", "g": str(gop)} | (coding or {})
        stream = muxer.add_stream("libx264", fps, settings, width=320, height=240)
        for stamp, image in frames:
            frame = av.VideoFrame.from_ndarray(image, format="bgr24")
            frame.pts, frame.time_base = stamp, Fraction(1, fps)
            muxer.mux(stream.encode(frame))
        muxer.mux(stream.encode())


def recording(path, format=None, length=40, **options):
    encode(str(path), format, ((k, numbered(k)) for k in range(length)), **options)
    return path


class Sensor:
    """Frames in real time. Frame k is taken k / fps seconds after the start."""

    def __init__(self, fps=20, draw=numbered):
        self.fps, self._draw, self._start = fps, draw, time.monotonic()
        self.stopped, self._paused_until = threading.Event(), 0.0

    def now(self):
        return int((time.monotonic() - self._start) * self.fps)

    def pause(self, seconds):
        self._paused_until = time.monotonic() + seconds

    def frames(self, stamps_skip_pauses=False):
        first, stamps = self.now(), count()
        for number in count(first):
            taken = self._start + number / self.fps
            if self.stopped.wait(max(taken - time.monotonic(), 0)):
                return
            if taken >= self._paused_until:
                yield next(stamps) if stamps_skip_pauses else number - first, self._draw(number)


class Handler(BaseHTTPRequestHandler):
    """Answers those who know the password with the server's `respond(handler)`."""

    def do_GET(self):
        login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            return self.begin(401, {"WWW-Authenticate": 'Basic realm="camera"'})
        with suppress(OSError, av.FFmpegError):
            return self.server.respond(self)

    def begin(self, status=200, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def h264_camera(sensor, format="mpegts", **options):
    def respond(handler):
        handler.begin()
        encode(handler.wfile, format, sensor.frames(), sensor.fps, **options)

    return respond


def mjpeg_camera(sensor, multipart=True):
    def respond(handler):
        kind = "multipart/x-mixed-replace; boundary=frame" if multipart else "video/x-motion-jpeg"
        handler.begin(200, {"Content-Type": kind})
        for _, image in sensor.frames():
            jpeg = cv2.imencode(".jpg", image)[1].tobytes()
            head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
            handler.wfile.write(head + jpeg + b"\r\n" if multipart else jpeg)

    return respond


def files_in(folder, chunked=False):
    def respond(handler):
        path = folder / handler.path.lstrip("/")
        if not path.is_file():
            return handler.begin(404)
        data = path.read_bytes()
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", handler.headers["Range"] or ""):
            span, data = (
                f"bytes {part[1]}-{part[2]}/{len(data)}",
                data[int(part[1]) : int(part[2]) + 1],
            )
            handler.begin(206, {"Content-Range": span, "Content-Length": len(data)})
            return handler.wfile.write(data)
        handler.begin(
            200, {"Transfer-Encoding": "chunked"} if chunked else {"Content-Length": len(data)}
        )
        return handler.wfile.write(
            b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data) if chunked else data
        )

    return respond


@contextmanager
def serving(respond, port=0, certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.respond, server.port = respond, server.server_address[1]
        server.root = f"http{'s' * bool(certificate)}://me:{PASSWORD}@127.0.0.1:{server.port}"
        server.url = f"{server.root}/{PASSWORD}?key={PASSWORD}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def camera(kind=h264_camera, port=0, fps=20, draw=numbered, **options):
    """An HTTP camera. `unplug()` ends its stream, and it then answers 503."""
    sensor = Sensor(fps, draw)
    with serving(kind(sensor, **options), port) as server:

        def unplug():
            server.respond = lambda handler: handler.begin(503)
            sensor.stopped.set()

        server.sensor, server.unplug = sensor, unplug
        try:
            yield server
        finally:
            unplug()


@contextmanager
def publishing(target, format, sensor, stamps_skip_pauses=False, **options):
    """Encode a sensor's frames in the background, and begin again after a failure."""

    def publish():
        while not sensor.stopped.wait(0.1):
            with suppress(OSError, av.FFmpegError):
                encode(target, format, sensor.frames(stamps_skip_pauses), sensor.fps, **options)

    thread = threading.Thread(target=publish, daemon=True)
    thread.start()
    try:
        yield
    finally:
        sensor.stopped.set()
        thread.join(10)


def self_signed(path, names="IP:127.0.0.1,DNS:localhost"):
    """Write a certificate, and its key beside it."""
    command = [program("openssl"), "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec"]
    command += ["-pkeyopt", "ec_paramgen_curve:prime256v1", "-subj", f"/CN={path.stem}"]
    command += ["-addext", f"subjectAltName={names}", "-out", path]
    subprocess.run([*command, "-keyout", path.with_suffix(".key")], check=True, capture_output=True)
    return path


class RtspServer:
    """mediamtx with RTSP over TCP alone, behind the password. A certificate adds RTSPS."""

    def __init__(self, folder, certificate=None):
        self._port, secure_port, self._folder = free_port(), free_port(), folder
        self.url = f"rtsp://me:{PASSWORD}@127.0.0.1:{self._port}/door"
        self.secure_url = f"rtsps://me:{PASSWORD}@127.0.0.1:{secure_port}/door"
        off = ("api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt")
        lines = [f"{name}: false" for name in off] + [
            f"rtspAddress: 127.0.0.1:{self._port}",
            f"rtspsAddress: 127.0.0.1:{secure_port}",
            "rtspTransports: [tcp]",
            "readTimeout: 60s",
            "authInternalUsers:",
            f"- {{user: me, pass: {PASSWORD}, permissions: [action: publish, action: read]}}",
            "paths: {door: {}}",
        ]
        if certificate:
            lines += ["rtspEncryption: optional", f"rtspServerCert: {certificate}"]
            lines += [f"rtspServerKey: {certificate.with_suffix('.key')}"]
        (folder / "mediamtx.yml").write_text("\n".join(lines))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self._folder / "mediamtx.log").open("w") as log:
            command = [program("mediamtx"), "mediamtx.yml"]
            self.process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def is_publishing(self):
        return "is publishing" in (self._folder / "mediamtx.log").read_text()
