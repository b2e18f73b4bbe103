import json

import cv2
import numpy as np
import pytest
import wildtrack
from hypothesis import given
from hypothesis import strategies as st
from scenes import SIZE, people_boxes, street

from trackkit import Camera, InputError, Lens, self_calibrate
from trackkit.geometry.fitting import kabsch
from trackkit.io import read_camera, read_detections

K = np.array([[1200, 0, 950], [0, 1190, 530], [0, 0, 1.0]])
RVEC, TVEC = np.array([2.0, 0.2, -0.1]), np.array([0.5, 2.0, 6.0])
DISTORTION = np.array([-0.25, 0.08, 0.001, -0.002, 0.01])
SQUARE = np.array([[-1, 4], [1, 4], [1, 7], [-1, 7.0]])


def lower_pixels(camera, count=200):
    return np.random.default_rng(0).uniform((0, 0.6), (1, 1), (count, 2)) * camera.image_size


@given(
    st.floats(20, 110), st.floats(5, 80), st.floats(0.5, 30), st.floats(0, 1), st.floats(0.01, 0.5)
)
def test_rlms_corrected_mapping_is_the_pinhole_homography(fov, tilt, height, across, up):
    beta, gamma = np.radians([fov, tilt])
    x, y = across * SIZE[0], up * SIZE[1]  # y counts from the bottom
    alpha = beta / 2 - np.arctan((1 - 2 * y / SIZE[1]) * np.tan(beta / 2))  # eq. 2
    theta = np.pi / 2 - gamma - beta / 2  # eq. 5
    rise = np.tan(beta / 2) - np.tan(beta / 2 - alpha)
    vertical = (
        np.cos(theta) * (np.tan(alpha + theta) - np.tan(theta)) / rise / np.cos(beta / 2)
    )  # 8
    horizontal = np.cos(beta / 2 - alpha) * np.cos(theta) / np.cos(beta / 2) / np.cos(alpha + theta)
    theirs = np.array([(x - SIZE[0] / 2) * horizontal, y * vertical])  # eq. 10

    camera = street(fov=fov, tilt=tilt, height=height)
    origin, beside, ours = camera.to_ground([[960, 1080], [961, 1080], [x, 1080 - y]])
    assert (ours - origin) / (beside - origin)[0] == pytest.approx(theirs, rel=1e-6, abs=1e-5)


def test_projection_with_distortion_agrees_with_opencv():
    lens = Lens(K, image_size=SIZE, distortion=DISTORTION)
    camera = Camera.from_pose(lens, RVEC, 100 * TVEC, units="cm")
    points = np.random.default_rng(0).uniform((-2, -1, 0), (2, 3, 2), (100, 3))
    for heights in (1, 0):
        points[:, 2] *= heights
        expected = cv2.projectPoints(points, RVEC, TVEC, K, DISTORTION)[0][:, 0]
        np.testing.assert_allclose(camera.to_image(points), expected, atol=1e-6)
    np.testing.assert_allclose(camera.to_ground(expected), points[:, :2], atol=1e-8)


def test_distortion_never_folds_far_points_into_the_image():
    camera = Camera.from_pose(Lens(K, image_size=SIZE, distortion=[-0.3]), RVEC, TVEC)
    assert np.isnan(camera.to_image([[12, 0]])).all()


def test_the_sign_and_scale_of_a_projection_do_not_matter():
    camera = street()
    twin = Camera.from_projection(-7 * np.array(camera.projection), image_size=SIZE)
    np.testing.assert_allclose(twin.to_ground(camera.to_image(SQUARE)), SQUARE)
    assert (twin.tilt, *twin.position) == pytest.approx((25, 0, 0, 4))


def test_above_the_horizon_and_behind_the_camera_are_nan():
    level = street(tilt=0)
    assert np.isnan(level.to_ground([[900, 100], [900, 540], [900, 540.5]])).all()
    assert np.isfinite(level.to_ground([[900, 560]])).all()
    assert np.isnan(level.to_image([[0, -5]])).all()


def test_uncertainty_is_carried_as_sampling_carries_it():
    camera, pixel = street(), np.array([1500, 400])
    samples = camera.to_ground(np.random.default_rng(0).normal(pixel, (3, 2), (50_000, 2)))
    np.testing.assert_allclose(
        camera.ground_covariance([pixel], (3, 2))[0], np.cov(samples.T), rtol=0.04
    )


@pytest.mark.parametrize("origin", [(0, 0), (500_000, 5_400_000)])
def test_four_point_pairs_give_the_ground_but_not_heights(origin):
    camera = street()
    fitted = Camera.from_points(camera.to_image(SQUARE), 1000 * (SQUARE + origin), SIZE, units="mm")
    pixels = lower_pixels(camera)
    np.testing.assert_allclose(
        fitted.to_ground(pixels) - origin, camera.to_ground(pixels), atol=1e-3
    )
    assert camera.knows_heights and not fitted.knows_heights
    with pytest.raises(InputError, match="cannot project heights"):
        fitted.to_image([[0, 5, 1.7]])


PIXELS = street().to_image(SQUARE)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Camera.from_points(PIXELS[:3], SQUARE[:3], SIZE), "at least 4"),
        (lambda: Camera.from_points(PIXELS, [[0, 0], [1, 1], [2, 2], [0, 5]], SIZE), "collinear"),
        (lambda: Camera.from_points(PIXELS, SQUARE[[0, 1, 3, 2]], SIZE), "swapped"),
        (lambda: Camera.from_points(PIXELS, 1000 * SQUARE, SIZE), "are the units right"),
        (lambda: Camera.from_projection(np.ones((3, 4)), SIZE), "singular"),
        (lambda: Camera.from_projection(np.eye(3), SIZE), "3 x 4"),
        (lambda: Camera.from_pose(K, 2 * np.eye(3), TVEC, SIZE), "not a rotation"),
        (lambda: Camera.from_pose(K, RVEC, 1000 * TVEC, SIZE), "are the units right"),
        (lambda: Camera.from_pose(K, RVEC, TVEC, (640, 480)), "another image size"),
        (lambda: Camera.from_pose(K, RVEC, TVEC, SIZE, units="yards"), "Unknown unit"),
        (lambda: street(tilt=-40), "not an upright view"),
        (lambda: street(fov=0), "field of view"),
    ],
)
def test_wrong_calibrations_are_refused_with_their_cause(build, cause):
    with pytest.raises(InputError, match=cause):
        build()


def test_rescaling():
    camera = Camera.from_pose(Lens(K, image_size=SIZE, distortion=DISTORTION), RVEC, TVEC)
    pixels = lower_pixels(camera)
    np.testing.assert_allclose(
        camera.rescaled((960, 360)).to_ground(pixels / (2, 3)), camera.to_ground(pixels)
    )


@given(st.integers(0, 2**32))
def test_kabsch_agrees_with_scipy_on_flat_points(seed):
    from scipy.spatial.transform import Rotation

    random = np.random.default_rng(seed)
    source, turn = random.normal(size=(5, 3)) * (1, 1, 0), Rotation.random(rng=random)
    rotation, shift = kabsch(source, turn.apply(source) + np.array([1, 2, 3]))
    np.testing.assert_allclose(rotation, turn.as_matrix(), atol=1e-7)
    np.testing.assert_allclose(shift, [1, 2, 3], atol=1e-7)


@pytest.mark.parametrize("axes", [[[0, -1], [1, 0]], [[0, 1], [1, 0]]], ids=["turned", "mirrored"])
def test_two_cameras_come_into_one_frame(axes):
    first, second = street(), street(tilt=35, height=3)
    own_frame = Camera.from_points(second.to_image(SQUARE), SQUARE @ axes + 9, SIZE)
    shared = np.array([[0, 5], [1.5, 6]])
    moved, misses = own_frame.aligned_to(first, second.to_image(shared), first.to_image(shared))
    np.testing.assert_allclose(moved.to_ground(second.to_image(SQUARE)), SQUARE, atol=1e-3)
    assert misses.max() < 1e-3


@pytest.mark.parametrize(("tilt", "height"), [(0, 1.5), (12, 3), (30, 9)])
def test_self_calibration_withstands_a_quarter_of_junk(tilt, height):
    boxes = people_boxes(street(tilt=tilt, height=height), (6, 40))
    boxes[::4, 1] = boxes[::4, 3] - 1.8 * (boxes[::4, 3] - boxes[::4, 1])
    fit = self_calibrate(boxes, SIZE, fov=50)
    assert fit.tilt == pytest.approx(tilt, abs=1.5) and fit.height == pytest.approx(
        height, rel=0.08
    )
    assert fit.horizon == pytest.approx(fit.camera.to_image([[0, 1e7]])[0, 1], abs=1)


@pytest.mark.parametrize("fov", [30, 40, 60, 70])
def test_self_calibration_allows_for_an_unknown_field_of_view(fov):
    true = Camera.from_angles(fov=fov, tilt=fov / 2.5, height=4, image_size=SIZE)
    fit = self_calibrate(people_boxes(true, (8, 40)), SIZE)
    assert abs(fit.tilt - true.tilt) < 2 * fit.tilt_error < 25
    assert abs(fit.height - 4) < 2 * fit.height_error < 1.5


def test_self_calibration_says_when_the_scene_cannot_tell():
    with pytest.raises(InputError, match="too narrow a range"):
        self_calibrate(people_boxes(street(), (9.9, 10)), SIZE, fov=50)
    with pytest.raises(InputError, match="needs 50"):
        self_calibrate(people_boxes(street(), (6, 40))[:20], SIZE)


@pytest.mark.parametrize("name", ["det.txt", "sort_frcnn.txt"])
def test_self_calibration_on_pets(data, name):
    truth = read_camera(data / "PETS09" / "calibration" / "View_001.xml")
    rows = read_detections(data / "PETS09" / "PETS09-S2L1" / "det" / name)
    fit = self_calibrate(rows.xyxy, truth.image_size, fov=truth.lens.fov)
    assert fit.tilt == pytest.approx(truth.tilt, abs=3)
    assert fit.height == pytest.approx(truth.position[2], rel=0.15)


def test_tsai_agrees_with_the_world_positions_of_pets(data):
    camera = read_camera(data / "PETS09" / "calibration" / "View_001.xml")
    rows = np.loadtxt(data / "PETS09" / "PETS09-S2L1" / "gt" / "gt.txt", delimiter=",")
    feet = rows[:, 2:4] + rows[:, 4:6] * (0.5, 1)
    offsets = camera.to_image(rows[:, 7:9]) - feet
    assert np.abs(offsets + 1.5).max() < 0.55  # its positions come from whole pixels, from 1


def test_wildtracks_feet_land_on_their_positions(data):
    assert [median < 0.13 for median in wildtrack.foot_errors(data / "Wildtrack")] == [True] * 7


def test_public_calibrations_load_and_round_trip(data, tmp_path):
    tsai = [*data.glob("PETS09/calibration/*.xml"), *data.glob("Terrace/calibration/*.xml")]
    cameras = [read_camera(path) for path in [*tsai, *data.glob("MOT*/*/cam_para.txt")]]
    for matrix in json.loads((data / "CMC" / "projection_matrices.json").read_text()).values():
        cameras.append(Camera.from_projection(matrix, image_size=(1920, 1024)))
    for k in range(1, 7):
        files = (
            data / f"MultiviewX/calibrations/{p}insic/{p}_Camera{k}.xml" for p in ("intr", "extr")
        )
        cameras.append(read_camera(*files, units="m", image_size=SIZE))
    assert len(cameras) == 30
    for camera in cameras:
        camera.save(tmp_path / "camera.toml")
        assert read_camera(tmp_path / "camera.toml") == camera
        pixels = lower_pixels(camera)
        errors = np.linalg.norm(camera.to_image(camera.to_ground(pixels)) - pixels, axis=1)
        assert np.nanmax(errors) < 1e-5
        assert np.isnan(errors).mean() <= 0.01  # one PETS lens model folds over in its corners
