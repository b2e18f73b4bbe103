import cv2
import numpy as np
import pytest
from scenes import box, texture

from trackkit import InputError, create_tracker


def test_given_warps_keep_ids_through_a_jolt(recipe):
    tracker = create_tracker(recipe)
    for k in range(8):
        tracks = tracker.update([box(70 * k), box(70 * k + 140)], warp=[[1, 0, 70], [0, 1, 0]])
    assert tracks.detection_ids.tolist() == [1, 2]
    np.testing.assert_allclose(tracks.xyxy[0], box(490)[:4], atol=0.1)


def test_a_zoom_scales_the_boxes(recipe):
    tracker = create_tracker(recipe)
    tracker.update([box(10, 10)])
    lost = tracker.update([], warp=np.diag([2, 2, 1])).lost
    np.testing.assert_allclose(lost.xyxy, [[20, 20, 100, 220]])


def moved_box(name, first, second):
    tracker = create_tracker(name, optical_flow=True)
    tracker.update([box(100, 50)], first)
    return tracker.update([], second).lost.xyxy[0]


@pytest.mark.parametrize("size", [(240, 320), (1080, 1920)])
def test_optical_flow_recovers_the_warp(recipe, size):
    image, warp = texture(size=size), cv2.getRotationMatrix2D((160, 120), 1.0, 1.02)
    warp[:, 2] += 6, -4
    found = moved_box(recipe, image, cv2.warpAffine(image, warp, size[::-1]))
    np.testing.assert_allclose((found[:2] + found[2:]) / 2, warp @ [120, 100, 1], atol=1)


@pytest.mark.parametrize(
    "other",
    [np.zeros((240, 320, 3), np.uint8), texture(size=(480, 640)), texture(1), texture()[:1, :1]],
    ids=["black", "resized", "cut", "tiny"],
)
def test_unrelated_images_give_the_identity(other):
    for pair in ((texture(), other), (other, texture())):
        np.testing.assert_allclose(moved_box("bytetrack", *pair), box(100, 50)[:4])


@pytest.mark.parametrize("warp", [np.eye(2), np.zeros((2, 3)), np.full((2, 3), np.nan)])
def test_bad_warps_are_refused(warp):
    with pytest.raises(InputError, match="warp must be"):
        create_tracker().update([], warp=warp)


def test_a_float_image_is_refused():
    with pytest.raises(InputError, match="uint8"):
        create_tracker("botsort").update([], np.zeros((20, 20, 3)))
