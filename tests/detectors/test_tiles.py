import cv2
import numpy as np
import pytest

from trackkit import InputError, create_detector
from trackkit.detectors import Tiled
from trackkit.detectors.tiles import tiles_of


def short_sighted(calls):
    """It finds white boxes that are over a fortieth of its image wide."""

    def detect(image):
        calls.append(image.shape)
        stats = cv2.connectedComponentsWithStats(image[..., 0])[2][1:]
        return [[x, y, x + w, y + h, 0.9] for x, y, w, h, _ in stats if 40 * w > image.shape[1]]

    return create_detector(detect)


@pytest.mark.parametrize("seed", range(10))
def test_each_object_comes_out_once_and_whole(seed):
    random, image = np.random.default_rng(seed), np.zeros((1080, 1920, 3), np.uint8)
    corners = np.mgrid[0:1900:130, 0:600:130].reshape(2, -1).T + random.integers(0, 50, (75, 2))
    boxes = [
        *np.hstack([corners, corners + random.integers(18, 50, (75, 2))]),
        (300, 700, 1400, 1080),
    ]
    for x1, y1, x2, y2 in boxes:
        image[y1:y2, x1:x2] = 255
    found = Tiled(short_sighted([]))(image)
    assert sorted(found.xyxy.tolist()) == sorted(np.array(boxes).tolist())


def test_only_the_tiles_that_changed_are_detected_again():
    calls, image = [], np.zeros((1080, 1920, 3), np.uint8)
    detect = Tiled(short_sighted(calls))
    image[20:50, 20:50] = 255
    assert len(detect(image)) == 1 and len(calls) == 9
    image[1000:1030, 1850:1880] = 255
    assert len(detect(image)) == 2 and len(calls) == 12
    assert len(detect(image[:700, 100:900])) == 0


@pytest.mark.parametrize("size", [(641, 100), (1920, 1080), (333, 4001), (640, 640)])
def test_tiles_cover_the_image(size):
    tiles, covered = tiles_of(*size, 640), np.zeros(size, bool)
    for x1, y1, x2, y2 in tiles[-max(len(tiles) - 1, 1) :]:
        covered[x1:x2, y1:y2] = True
    assert covered.all() and (tiles[:, 2:] <= size).all()


def test_too_many_tiles_are_refused():
    with pytest.raises(InputError, match="the limit is 400"):
        tiles_of(3840, 2160, 64)


def test_a_change_too_faint_to_see_is_found_in_its_turn():
    image, detect = np.zeros((1080, 1920, 3), np.uint8), Tiled(short_sighted([]))
    detect(image)
    image[20:50, 20:50], image[800:900, 1700:1800] = 3, 3
    counts = [len(detect(image)) for _ in range(8)]
    assert (counts[0], counts[-1]) == (1, 2)
