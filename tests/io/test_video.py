"""Recordings, on disk and behind URLs."""

import traceback

import av
import cv2
import numpy as np
import pytest
from scenes import texture
from servers import PASSWORD, encode, files_in, number_of, numbered, recording, self_signed, serving

from trackkit import InputError
from trackkit.io import open_source, tls


def numbers_in(source):
    opened = open_source(source)
    assert not opened.live
    return [number_of(image) for _, image in opened.frames]


def write_mjpeg(path):
    path.write_bytes(b"".join(cv2.imencode(".jpg", numbered(k))[1].tobytes() for k in range(40)))
    return path


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize(("hflip", "vflip"), [(False, False), (True, False), (False, True)])
def test_a_video_is_turned_and_mirrored_as_its_flags_say(tmp_path, degrees, hflip, vflip):
    image = texture()
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        stream = container.add_stream("png", 10, width=320, height=240, pix_fmt="rgb24")
        stream.set_display_rotation(degrees, hflip=hflip, vflip=vflip)
        container.mux(
            [*stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")), *stream.encode()]
        )
    ((_, shown),) = open_source(tmp_path / "a.mov").frames
    expected = np.rot90(image, degrees // 90)[:: -1 if vflip else 1, :: -1 if hflip else 1]
    np.testing.assert_array_equal(shown, expected)


@pytest.mark.parametrize("format", ["gray16le", "rgb48le"])
def test_16_bit_video_has_one_range(tmp_path, format):
    ramp = np.tile(np.linspace(0, 1, 256), (32, 1))
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 10, {"g": "1"}, width=256, height=32, pix_fmt=format)
        for top in (0, 500, 2000):
            pixels = (7000 + ramp * top).astype(np.uint16)
            pixels = pixels if format == "gray16le" else np.dstack([pixels] * 3)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format)))
        container.mux(stream.encode())
    images = [image for _, image in open_source(tmp_path / "a.mkv").frames]
    assert [(image.min(), image.max()) for image in images] == [(0, 0), (0, 64), (0, 255)]


def test_raw_mjpeg_has_no_frame_rate_and_no_times(tmp_path):
    source = open_source(write_mjpeg(tmp_path / "a.mjpeg"))
    assert source.fps is None and [time for time, _ in source.frames] == [None] * 40


def test_raw_h264_has_the_frame_rate_of_its_header(tmp_path):
    source = open_source(recording(tmp_path / "a.h264", fps=12))
    assert source.fps == 12 and [time for time, _ in source.frames] == [None] * 40


def test_a_ts_file_that_begins_before_a_keyframe(tmp_path):
    path = recording(tmp_path / "a.ts", length=400, gop=200)
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 188 // 10 * 188 :])
    assert numbers_in(path) == list(range(200, 400))


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("name", ["a.ts", "a.h264", "a.mkv", "a.mjpeg", "a.m3u8"])
def test_a_recording_behind_a_url_is_read_once_and_whole(tmp_path, name, chunked):
    (write_mjpeg if name == "a.mjpeg" else recording)(tmp_path / name)
    with serving(files_in(tmp_path, chunked)) as server:
        assert numbers_in(f"{server.root}/{name}".replace("http", "HTTP")) == list(range(40))


def test_a_long_recording_without_a_size(tmp_path):
    recording(tmp_path / "a.ts", length=200, fps=2)
    with serving(files_in(tmp_path, chunked=True)) as server:
        assert numbers_in(f"{server.root}/a.ts") == list(range(200))


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(self_signed(tmp_path / "trusted.pem")))
    return tmp_path / "trusted.pem"


def refusal(url):
    with pytest.raises(InputError) as caught:
        numbers_in(url)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", {}),
        ("a.m3u8", {"hls_time": "0.5"}),
        ("a.m3u8", {"hls_time": "0.5", "hls_segment_type": "fmp4"}),
        ("a.m3u8", {"hls_time": "0.5", "hls_flags": "single_file"}),
    ],
)
def test_https_with_a_private_certificate(tmp_path, trusted, name, options):
    recording(tmp_path / name, **options)
    with serving(files_in(tmp_path), certificate=trusted) as server:
        assert numbers_in(f"{server.root}/{name}") == list(range(40))


def test_encrypted_hls_over_https(tmp_path, trusted):
    (tmp_path / "a.key").write_bytes(bytes(range(16)))
    (tmp_path / "keys").write_text(f"a.key\n{tmp_path / 'a.key'}\n")
    recording(tmp_path / "a.m3u8", hls_key_info_file=str(tmp_path / "keys"))
    with serving(files_in(tmp_path), certificate=trusted) as server:
        assert numbers_in(f"{server.root}/a.m3u8") == list(range(40))


def test_a_redirected_playlist_over_https(tmp_path, trusted):
    def respond(handler):
        if handler.path == "/old/a.m3u8":
            return handler.begin(302, {"Location": "/a.m3u8"})
        return files_in(tmp_path)(handler)

    recording(tmp_path / "a.m3u8")
    with serving(respond, certificate=trusted) as server:
        assert numbers_in(f"{server.root}/old/a.m3u8") == list(range(40))


def test_a_refused_certificate_is_named_as_the_cause(tmp_path, monkeypatch):
    recording(tmp_path / "a.ts")
    certificate = self_signed(tmp_path / "other.pem", "DNS:other.invalid")
    with serving(files_in(tmp_path), certificate=certificate) as server:
        for roots, cause in (
            ("", "certificate is not trusted (self"),
            (certificate, "mismatch"),
            (tmp_path / "none.pem", "not a file"),
            (tmp_path / "a.ts", "holds no certificates"),
        ):
            monkeypatch.setenv("SSL_CERT_FILE", str(roots))
            assert cause in refusal(f"{server.root}/a.ts")


def test_the_segments_of_a_playlist_are_verified_too(tmp_path, trusted):
    playlist = recording(tmp_path / "a.m3u8")
    with (
        serving(files_in(tmp_path), certificate=trusted) as server,
        serving(files_in(tmp_path), certificate=self_signed(tmp_path / "other.pem")) as other,
    ):
        playlist.write_text(playlist.read_text().replace("a0.ts", f"{other.root}/a0.ts"))
        assert "certificate is not trusted" in refusal(f"{server.root}/a.m3u8")


def test_public_roots_are_used_by_default(monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    assert tls.context().cert_store_stats()["x509_ca"] > 50


def test_a_page_that_is_no_video(tmp_path):
    (tmp_path / "page").write_text("<html>Please log in</html>")
    with serving(files_in(tmp_path)) as server:
        assert "Invalid data" in refusal(f"{server.root}/page")


def test_an_mp4_that_needs_seeking_says_so(tmp_path):
    frames = ((k, texture(k)) for k in range(40))  # too large for FFmpeg's buffer
    encode(str(tmp_path / "a.mp4"), "mp4", frames)
    with serving(files_in(tmp_path)) as server:
        assert "does not allow seeking" in refusal(f"{server.root}/a.mp4")
