import av
import numpy as np
import pytest

from trackkit import InputError
from trackkit.io.seeking import seeker_of
from trackkit.io.sources import open_source

OPEN_GOP = {"x264-params": "open-gop=1:keyint=12:min-keyint=12:b-adapt=0:bframes=3:scenecut=0"}
KINDS = {
    "plain.mp4": ("libx264", {"g": "12"}),
    "uneven.mkv": ("libx264", {"g": "12"}),
    "cut.mp4": ("libx264", {"g": "12"}),
    "open.mp4": ("libx264", OPEN_GOP),
    "joined.ts": ("libx264", {"g": "12"}),
    "midway.ts": ("libx264", OPEN_GOP),
    "hole.ts": ("libx264", {"g": "12"}),
    "reordered.avi": ("libx264", {"g": "12"}),
    "old.avi": ("mpeg4", {"g": "12", "bf": "2"}),
    "old.mpg": ("mpeg2video", {"g": "12", "bf": "2"}),
    "raw.h264": ("libx264", {"g": "12"}),
    "raw.mjpeg": ("mjpeg", {}),
    "web.webm": ("libvpx-vp9", {"g": "12"}),
    "old.wmv": ("wmv2", {"g": "12"}),
    "flash.flv": ("libx264", {"g": "12"}),
}


def write_video(path, codec, options, first=0):
    random = np.random.default_rng(first)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options)
        encoder = stream.codec_context
        encoder.width, encoder.height = 64, 48
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        steps = random.integers(1, 5 if "uneven" in path.name else 2, 150)
        backdrop = random.integers(0, 255, (48, 400, 3), np.uint8)
        for k, tick in enumerate(steps.cumsum() - steps[0] - 7 * ("cut" in path.name)):
            frame = av.VideoFrame.from_ndarray(backdrop[:, k : k + 64].copy(), format="bgr24")
            frame.pts = int(tick)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


@pytest.mark.parametrize("name", KINDS)
def test_a_sought_frame_is_the_one_that_tracking_numbers_so(name, tmp_path, monkeypatch):
    monkeypatch.setattr("trackkit.io.seeking.KEPT_PIXELS", 1)
    write_video(path := tmp_path / name, *KINDS[name])
    if "joined" in name:
        write_video(tmp_path / "later.ts", *KINDS[name], first=1)
        path.write_bytes(path.read_bytes() + (tmp_path / "later.ts").read_bytes())
    if "midway" in name:
        path.write_bytes(path.read_bytes()[188 * 70 :])
    if "hole" in name:
        path.write_bytes((whole := path.read_bytes())[: 188 * 200] + whole[188 * 212 :])
    video = open_source(path).frames
    images, seeker = [image for _, image in video], seeker_of(video)
    assert seeker.length == len(images) > 100
    for number in np.random.default_rng(0).permutation(len(images)).tolist():
        np.testing.assert_array_equal(seeker.image(number + 1), images[number])
    with pytest.raises(InputError, match="no frame"):
        seeker.image(len(images) + 1)
