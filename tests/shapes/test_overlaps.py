"""Each shape's overlap, against another library's."""

import numpy as np
import pytest
from pycocotools import mask as coco

from trackkit import Detections, InputError, Mask
from trackkit.data.shapes import restored, storable
from trackkit.geometry.keypoints import COCO_SIGMAS, similarities
from trackkit.geometry.masks import as_column, mask_ious, shared_areas
from trackkit.geometry.rotated import corners_of, from_corners, hulls_of, rotated_ious


@pytest.mark.parametrize("seed", range(3))
def test_rotated_iou_is_shapelys(extra, seed):
    shapely, random = extra("shapely"), np.random.default_rng(seed)
    a, b = random.uniform((0, 0, 1, 1, -7), (30, 30, 60, 60, 7), (2, 1000, 5))
    b[:100], b[100:200, 4] = a[:100], a[100:200, 4] + np.pi / 2  # the same, and at right angles
    a[200:300], b[200:300] = (each[200:300].round() * (1, 1, 1, 1, 0) for each in (a, b))
    ours, theirs = (shapely.polygons(corners_of(each)) for each in (a, b))
    shared = shapely.area(shapely.intersection(ours[100:], theirs[100:]))
    expected = shared / (shapely.area(ours[100:]) + shapely.area(theirs[100:]) - shared)
    np.testing.assert_allclose(rotated_ious(a, b), [*[1] * 100, *expected], atol=1e-9)
    np.testing.assert_allclose(hulls_of(a), shapely.bounds(ours), atol=1e-9)
    np.testing.assert_allclose(rotated_ious(from_corners(corners_of(a)), a), 1, atol=1e-9)


def blobs(seed, count=12):
    random, images = np.random.default_rng(seed), np.zeros((count, 50, 70), bool)
    for image in images[1:]:  # the first is empty
        (y, x), (height, width) = random.integers(0, 40, 2), random.integers(1, 45, 2)
        part = image[y : y + height, x : x + width]
        part[:] = random.random(part.shape) < 0.8
    return images


@pytest.mark.parametrize("seed", range(5))
def test_mask_iou_and_run_lengths_are_pycocotools(seed):
    images = blobs(seed)
    coded, masks = (
        [coco.encode(np.asfortranarray(i)) for i in images],
        as_column(map(Mask.of, images)),
    )
    rows, columns = np.indices((12, 12)).reshape(2, -1)
    expected = coco.iou(coded, coded, [0] * 12).ravel()
    np.testing.assert_allclose(mask_ious(masks, masks, rows, columns), expected, atol=1e-12)
    for mask, rle, image in zip(
        restored(storable({"masks": masks}))["masks"], coded, images, strict=True
    ):
        assert mask.to_rle()["counts"] == rle["counts"].decode()
        assert np.array_equal(Mask.from_rle(rle).full(), image)
        with pytest.raises(ValueError, match="do not fit"):
            Mask.from_rle(rle | {"size": (50, 71)})


@pytest.mark.parametrize("seed", range(5))
def test_no_pixel_is_lost_to_a_box_that_is_too_small(seed):
    random, image = np.random.default_rng(seed), np.zeros((50, 70), bool)
    image[10:40, 5:60] = True
    box = random.uniform((0, 0, 35, 25), (30, 20, 80, 60))
    (mask,) = Detections([box], [1], masks=[image]).masks
    assert np.array_equal(mask.full(), image)
    assert np.array_equal(mask.moved(-9, 3).full()[3:, :-9], image[:-3, 9:])


def test_oks_is_pycocotools():
    from pycocotools.cocoeval import COCOeval

    random = np.random.default_rng(0)
    real = np.dstack([random.uniform(0, 99, (5, 17, 2)), 2 * (random.random((5, 17)) > 0.3)])
    found, scorer = real + random.normal(0, 4, real.shape), COCOeval(iouType="keypoints")
    np.testing.assert_allclose(scorer.params.kpt_oks_sigmas, COCO_SIGMAS)
    for k in range(5):
        scorer._gts[k, 1] = [{"keypoints": real[k].ravel(), "bbox": [0, 0, 9, 9], "area": 5000}]
        scorer._dts[k, 1] = [{"keypoints": found[k].ravel(), "score": 1}]
    expected = [scorer.computeOks(k, 1).item() for k in range(5)]
    np.testing.assert_allclose(similarities(real, found, np.full(5, 5000), False), expected)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({"masks": np.zeros((2, 5, 5))}, "one for each"),
        ({"masks": np.zeros((1, 5))}, "height and width"),
        ({"keypoints": np.zeros((1, 17))}, "K, 2 or 3"),
    ],
)
def test_wrong_shapes_are_refused(shapes, cause):
    with pytest.raises(InputError, match=cause):
        Detections([[0, 0, 5, 5]], [1], **shapes)


@pytest.mark.parametrize("seed", range(5))
def test_wide_masks_overlap_as_their_pixels_do(seed):
    random = np.random.default_rng(seed)
    crops = (random.random(random.integers(1, (9, 200))) < 0.8 for _ in range(20))
    masks = as_column(Mask.of_crop(c, *random.integers(0, (99, 4)), (300, 12)) for c in crops)
    rows, columns = np.indices((20, 20)).reshape(2, -1)
    images = np.array([mask.full() for mask in masks])
    expected = (images[rows] & images[columns]).sum(axis=(1, 2))
    assert shared_areas(masks, masks, rows, columns).tolist() == expected.tolist()
