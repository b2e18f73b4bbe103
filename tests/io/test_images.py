"""Image files of any depth."""

import cv2
import numpy as np
import pytest
from scenes import texture

from trackkit import InputError
from trackkit.io import open_source
from trackkit.io.images import read_image

RAMP = np.tile(np.linspace(0, 1, 256), (32, 1))


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("suffix", "dtype", "low", "high"),
    [
        (".tif", "uint16", 0, 4095),
        (".tif", "uint16", 29000, 31000),
        (".png", "uint16", 0, 4095),
        (".tif", "int16", -2000, 2000),
        (".tif", "int32", 0, 10**6),
        (".tif", "float32", 0, 1),
        (".tif", "float64", 280, 310),
    ],
)
def test_deep_images_fill_the_8_bit_range(tmp_path, suffix, dtype, low, high, channels):
    planes = [low + RAMP * (high - low)] * min(channels, 3) + [RAMP * 0] * (channels == 4)
    cv2.imwrite(str(tmp_path / f"a{suffix}"), np.dstack(planes).astype(dtype))
    image = read_image(tmp_path / f"a{suffix}")
    assert image.dtype == np.uint8
    np.testing.assert_allclose(image, np.dstack([RAMP * 255] * 3), atol=1.5)


def test_dead_pixels_and_nan_do_not_set_the_range(tmp_path):
    pixels = (20 + 10 * RAMP).astype(np.float32)
    pixels[0, :4] = np.nan, np.inf, 1e30, -1e30
    cv2.imwrite(str(tmp_path / "a.tif"), pixels)
    image = read_image(tmp_path / "a.tif")
    assert image[0, :4, 0].tolist() == [0, 255, 255, 0]
    np.testing.assert_allclose(image[1, :, 0], RAMP[1] * 255, atol=1.5)


def test_a_folder_has_one_range_even_if_it_begins_blank(tmp_path):
    for k, top in enumerate((0, 1000, 4000)):
        cv2.imwrite(str(tmp_path / f"{k}.tif"), (RAMP * top).astype(np.uint16))
    source = open_source(tmp_path)
    assert [(time, image.max()) for time, image in source.frames] == [
        (None, 0),
        (None, 64),
        (None, 255),
    ]
    assert source.fps is None and not read_image(tmp_path / "0.tif").any()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_8_bit_images_keep_their_values(tmp_path, suffix, channels):
    pixels = np.dstack([texture() // 4, np.full((240, 320), 255, np.uint8)])[..., :channels]
    cv2.imwrite(str(tmp_path / f"a{suffix}"), pixels)
    expected = np.broadcast_to(pixels[..., :3], (240, 320, 3))
    np.testing.assert_array_equal(read_image(tmp_path / f"a{suffix}"), expected, strict=True)


def test_a_broken_image_is_reported_in_its_turn(tmp_path):
    cv2.imwrite(str(tmp_path / "1.tif"), (RAMP * 4095).astype(np.uint16))
    (tmp_path / "2.tif").write_bytes((tmp_path / "1.tif").read_bytes()[:99])
    frames = iter(open_source(tmp_path).frames)
    assert next(frames)[1].max() == 255
    with pytest.raises(InputError, match=r"2\.tif is not an image"):
        next(frames)
