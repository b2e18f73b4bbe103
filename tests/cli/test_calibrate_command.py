import cv2
import numpy as np
import pytest
from support import ROOT

from trackkit import Camera, InputError, Lens
from trackkit.io import read_camera, read_lens

TRUE = Camera.from_angles(fov=50, tilt=30, height=4, image_size=(640, 360))
FLOOR = np.array([[-2, 4], [2, 4], [2, 9], [-2, 9], [0.5, 6.0]])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("frame.png", np.zeros((360, 640, 3), np.uint8))


def test_chessboards_give_opencvs_own_intrinsics(cli, data):
    status, printed, _ = cli(
        "calibrate", "lens", data / "chessboard", "--board", "9x6", "--out", "l.toml"
    )
    ours, theirs = Lens.load("l.toml"), read_lens(data / "chessboard" / "left_intrinsics.yml")
    assert status == 0 and "13 views" in printed and cv2.imread("l-grid.jpg").shape == (480, 640, 3)
    np.testing.assert_allclose(ours.matrix, theirs.matrix, rtol=0.01)


def test_ground_from_a_spreadsheet_then_aligned(cli):
    rows = np.hstack([TRUE.to_image(FLOOR), 100 * (FLOOR + 3)])
    lines = ["u;v;X;Y", *(";".join(f"{v:.4f}".replace(".", ",") for v in row) for row in rows)]
    with open("pairs.csv", "w") as file:  # noqa: PTH123
        file.write("\n".join(lines))
    options = "--frame", "frame.png", "--units", "cm", "--out", "b.toml"
    assert "5 pairs, 0.000 m RMS" in cli("calibrate", "ground", "pairs.csv", *options)[1]
    x, y = TRUE.to_image([[1, 6]])[0].round().astype(int)
    grid = cv2.imread("b-grid.jpg")
    assert grid[y, x, 1] > 150 > grid[y + 8, x + 20, 1]

    TRUE.save("a.toml")
    np.savetxt("shared.txt", np.tile(TRUE.to_image(FLOOR), 2))
    assert (
        "0.000 m RMS"
        in cli("calibrate", "align", "a.toml", "b.toml", "shared.txt", "--out", "c.toml")[1]
    )
    np.testing.assert_allclose(Camera.load("c.toml").to_ground(rows[:, :2]), FLOOR, atol=1e-3)


def test_angles_and_rescaling(cli):
    options = "--fov", 50, "--tilt", 30, "--height", 4, "--frame", "frame.png"
    assert "4.00 m up" in cli("calibrate", "angles", *options, "--out", "a.toml")[1]
    cli("calibrate", "convert", "a.toml", "--rescale", "1280x720", "--out", "b.toml")
    assert Camera.load("b.toml") == TRUE.rescaled((1280, 720))


def test_people(cli, data):
    status, printed, _ = cli(
        "calibrate", "people", data / "PETS09/PETS09-S2L1", "--fov", 27.1, "--out", "p.toml"
    )
    assert status == 0 and "+-" in printed
    assert Camera.load("p.toml").tilt == pytest.approx(16.5, abs=3)


OPENCV = """%YAML:1.0
---
camera_matrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [500., 0., 320., 0., 500., 180., 0., 0., 1.]
rvec: [2., 0., 0.]
tvec: [0., 100., 600.]
"""


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (OPENCV, {"image_size": (640, 360)}, "does not say its units"),
        (OPENCV, {"units": "cm"}, "what image size"),
        (OPENCV.replace("rvec", "other"), {"image_size": (640, 360)}, "no rvec"),
        (OPENCV[:110], {}, "not a whole OpenCV"),
        ("<Camera><Geometry width='1'/></Camera>", {}, "lacks 'focal'"),
        ("RotationMatrices\n1 0 0\n", {}, "expected 9 numbers"),
        ("Dear reader", {}, "3 x 4 projection"),
    ],
)
def test_bad_files_name_the_file_and_the_cause(tmp_path, text, options, cause):
    (tmp_path / "mine.txt").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.txt.*{cause}"):
        read_camera("mine.txt", **options)


def test_opencv_yaml_and_a_projection_as_text(tmp_path):
    (tmp_path / "c.YML").write_text("\ufeff" + OPENCV, newline="\r\n")
    camera = read_camera("c.YML", units="cm", image_size=(640, 360))
    np.savetxt("p.txt", camera.projection)
    twin = read_camera("p.txt", units="m", image_size=(640, 360))
    for each in (camera, twin):
        np.testing.assert_allclose(each.to_image([[0, 0]]), [[320, 180 + 500 / 6]])


def test_a_lens_is_not_a_camera():
    TRUE.lens.save("lens.toml")
    with pytest.raises(InputError, match="expected a Camera, but it holds a Lens"):
        Camera.load("lens.toml")


def test_version_1_calibrations_still_open():
    camera = Camera.load(ROOT / "tests" / "stored" / "camera-1.toml")
    np.testing.assert_allclose(camera.to_ground([[320, 180]]), [[0, 4 * 3**0.5]], atol=1e-9)


@pytest.mark.parametrize("name", ["dist", "dist_coeff", "distCoeffs", "distortion_coefficients"])
def test_distortion_is_found_under_any_of_its_names(tmp_path, name):
    (tmp_path / "c.yml").write_text(f"{OPENCV}distortion_model: plumb_bob\n{name}: [-0.2, 0.1]\n")
    assert read_lens("c.yml", (640, 360)).distortion == (-0.2, 0.1)


def test_cam_para_is_not_taken_for_resized_frames(tmp_path):
    (tmp_path / "cam_para.txt").write_text(
        "RotationMatrices\n1 0 0\n0 0 -1\n0 1 0\nTranslationVectors\n0 1500 0\n"
        "IntrinsicMatrix\n1000 0 960\n0 1000 540\n0 0 1\n"
    )
    assert read_camera("cam_para.txt", image_size=(1280, 720)).image_size == (1920, 1080)
