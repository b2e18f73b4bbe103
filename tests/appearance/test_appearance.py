import cv2
import numpy as np
import pytest
from scenes import BLUE, GREEN, RED, box, picture, texture
from suites import crowd

import trackkit
from trackkit import Detections, InputError, create_tracker
from trackkit.appearance import hsv_signatures
from trackkit.detectors import Reid
from trackkit.io import VideoWriter


def likeness(first, second):
    return float(hsv_signatures(first, [box()[:4]])[0] @ hsv_signatures(second, [box()[:4]])[0])


def test_signatures_tell_colours_stripes_and_greys_apart():
    red = picture((0, RED))
    assert likeness(red, red) == pytest.approx(1)
    assert likeness(red, picture((0, (25, 28, 190)))) > 0.95
    assert likeness(red, picture((0, BLUE))) < 0.1
    assert likeness(picture((0, RED, BLUE)), picture((0, BLUE, RED))) < 0.1
    assert likeness(picture((0, 20)), picture((0, (24, 20, 18)))) > 0.8
    assert likeness(picture((0, 20)), picture((0, 230))) < 0.1


def test_hues_fall_where_opencv_puts_them():
    for colour in np.random.default_rng(0).integers(0, 256, (200, 3), np.uint8):
        hue, saturation, value = cv2.cvtColor(np.float32([[colour / 255]]), cv2.COLOR_BGR2HSV)[0, 0]
        if saturation * value > 0.2:
            image = np.tile(colour, (20, 20, 1))
            hues = (hsv_signatures(image, [[0, 0, 20, 20]])[0, :24] ** 2).reshape(2, 12).sum(axis=0)
            assert hues.argmax() == round(hue / 30) % 12 or abs(hue / 30 % 1 - 0.5) < 0.01


def test_the_background_and_people_in_front_are_discounted():
    assert likeness(picture((0, RED)), picture((0, RED), background=GREEN)) > 0.97
    image, boxes = picture((0, RED)), [box()[:4], [22, 0, 62, 130]]
    alone = hsv_signatures(image, boxes[:1])[0]
    image[:130, 22:62] = BLUE
    assert (
        hsv_signatures(image, boxes)[0] @ alone > 0.97 > hsv_signatures(image, boxes[:1])[0] @ alone
    )


def test_a_box_outside_the_image_has_no_signature_and_matches_on_motion():
    boxes = [box(-500)[:4], box(np.nan)[:4], [5, 5, 5, 5], [-1e300, 0, 1e300, 9]]
    assert not hsv_signatures(picture(), boxes).any()
    tracker = create_tracker()
    for x in range(20, -120, -4):
        assert tracker.update([box(x)], picture((max(x, 0), RED))).ids.tolist() == [1]


@pytest.mark.parametrize("fps", [7, 30])
@pytest.mark.parametrize(("colour", "expected"), [(RED, 1), (BLUE, 2)])
def test_after_three_seconds_looks_decide_at_zero_overlap(fps, colour, expected):
    tracker = create_tracker(fps=fps)
    for k in range(2 * fps):
        tracker.update([box(100 + 30 * k // fps)], picture((100 + 30 * k // fps, RED)))
    for _ in range(3 * fps):
        tracker.update([], picture())
    assert tracker.update([box(400)], picture((400, colour))).ids.tolist() == [expected]


@pytest.mark.parametrize("gap", [0, 10])
def test_a_blue_walker_where_a_red_one_left_is_someone_else(gap):
    tracker = create_tracker()
    for colour in [RED] * 30 + [None] * gap + [BLUE]:
        tracks = tracker.update([box(50)] if colour else [], picture((50, colour or 120)))
    assert tracks.detection_ids.tolist() == [2]


def test_looks_settle_a_meeting_where_both_turn_back():
    def final_ids(with_images):
        tracker = create_tracker(fps=10)
        for k in range(41):
            offset = 6 * abs(k - 20)
            people = [(300 - offset, RED), (300 + offset, BLUE)] if offset > 20 else []
            image = picture(*people) if with_images else None
            tracks = tracker.update([box(x) for x, _ in people], image)
        return tracks.detection_ids.tolist()

    assert (final_ids(False), final_ids(True)) == ([2, 1], [1, 2])


def test_embeddings_that_tell_nothing_do_no_harm():
    random, blind, sighted = np.random.default_rng(0), create_tracker(), create_tracker()
    for rows in crowd(60, frames=150).detections:
        uniforms = 1 + random.normal(0, 0.2, (len(rows), 16))
        ours = sighted.update(Detections(rows[:, :4], rows[:, 4], None, uniforms))
        theirs = blind.update(rows)
    assert np.mean(ours.detection_ids == theirs.detection_ids) > 0.95


@pytest.fixture
def mean_colour(extra, tmp_path):
    """An ONNX model for two 8 x 4 crops at a time that gives each one's mean RGB."""
    onnx = extra("onnx")
    extra("onnxruntime")
    make = onnx.helper
    crops, out = (
        make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (("crops", [2, 3, 8, 4]), ("out", [2, 3, 1, 1]))
    )
    graph = make.make_graph(
        [make.make_node("GlobalAveragePool", ["crops"], ["out"])], "mean", [crops], [out]
    )
    onnx.save(
        make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=8),
        tmp_path / "m",
    )
    return tmp_path / "m"


BOXES = [[5, 0, 35, 100], [-90, 0, -50, 9], [105, 0, 135, 100], [5, -20, 35, 50]]


def test_an_onnx_model_gets_normalized_rgb_crops(mean_colour):
    found = Reid(mean_colour)(picture((0, RED), (100, BLUE)), BOXES)
    red, blue = (np.array([RED, BLUE])[:, ::-1] / 255 - (0.485, 0.456, 0.406)) / (
        0.229,
        0.224,
        0.225,
    )
    np.testing.assert_allclose(found, [red, [0, 0, 0], blue, red], atol=1e-5)


def test_a_torch_model_gives_the_same(extra, mean_colour):
    pool = extra("torch").nn.AdaptiveAvgPool2d(1)
    ours, theirs = (Reid(model, size=(8, 4))(texture(), BOXES) for model in (pool, mean_colour))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    with pytest.raises(InputError, match="one vector a crop"):
        Reid(extra("torch").nn.Identity())


@pytest.fixture
def reid_file(extra, tmp_path):
    """An ONNX file that does some arithmetic on its input and then takes the mean colour."""
    onnx, _ = extra("onnx"), extra("onnxruntime")
    make, real = onnx.helper, onnx.TensorProto.FLOAT

    def save(*steps):
        nodes, constants = [], []
        for k, (kind, *value) in enumerate((*steps, ("GlobalAveragePool",))):
            constants += [make.make_tensor(f"c{k}", real, [np.size(v), 1, 1], v) for v in value]
            nodes += [make.make_node(kind, [f"x{k}"] + [f"c{k}"] * len(value), [f"x{k + 1}"])]
        crops = make.make_tensor_value_info("x0", real, ["n", 3, 16, 8])
        out = make.make_tensor_value_info(f"x{len(nodes)}", real, ["n", 3, 1, 1])
        graph = make.make_graph(nodes, "reid", [crops], [out], constants)
        opset = [make.make_opsetid("", 13)]
        onnx.save(make.make_model(graph, opset_imports=opset, ir_version=8), tmp_path / "r.onnx")
        return tmp_path / "r.onnx"

    return save


MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
FASTREID = ("Sub", 255 * MEAN), ("Div", 255 * STD)


@pytest.mark.parametrize(
    "steps",
    [
        FASTREID,
        [("Div", [255]), ("Sub", MEAN), ("Div", STD)],
        [("Mul", 1 / (255 * STD)), ("Add", -MEAN / STD)],
        [("Sub", MEAN), ("Div", STD)],  # takes pixels from 0 to 1
        [("Neg",), ("Neg",), *FASTREID],  # hidden from the graph's reader; the probe finds it
    ],
)
def test_a_model_that_normalizes_its_input_is_not_normalized_twice(reid_file, steps):
    found = Reid(reid_file(*steps))(picture((0, RED), (100, BLUE)), BOXES[:3:2])
    expected = (np.array([RED, BLUE])[:, ::-1] / 255 - MEAN) / STD
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore")  # the exporter's
@pytest.mark.parametrize("normalizes", [True, False])
def test_a_network_and_its_export_match_torch(extra, tmp_path, normalizes):
    torch, _, _ = extra("torch"), extra("onnx"), extra("onnxruntime")
    torch.manual_seed(0)
    mean, std = (torch.tensor(255 * each).float().view(1, 3, 1, 1) for each in (MEAN, STD))
    # With instance normalization, crops differ under any scaling, so a probe cannot choose.
    layers = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3, padding=1),
        torch.nn.InstanceNorm2d(8),
        torch.nn.AdaptiveMaxPool2d(1),
    )

    class Normalizing(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = layers
            self.register_buffer("pixel_mean", mean)

        def forward(self, crops):
            return self.layers(crops.sub_(self.pixel_mean).div_(std))

    model, image = (Normalizing() if normalizes else layers).eval(), texture()[:32, :16]
    pixels = torch.tensor(image[..., ::-1].copy()).permute(2, 0, 1)[None].float()
    expected = layers((pixels - mean) / std).detach().flatten(1)
    torch.onnx.export(model, (pixels,), tmp_path / "r.onnx", dynamo=False)
    for each in (model, tmp_path / "r.onnx"):
        np.testing.assert_allclose(Reid(each, (32, 16))(image, [[0, 0, 16, 32]]), expected, 1e-3)


@pytest.mark.parametrize(
    "steps",
    [
        [("Mul", [0])],
        [("Mul", [0]), ("Add", [1])],
        [("Tanh",), ("Add", [1000])],
        [("Mul", [np.nan])],
    ],
)
def test_a_model_that_cannot_tell_crops_apart_is_an_error(reid_file, steps):
    with pytest.raises(InputError, match="cannot tell different crops apart"):
        Reid(reid_file(*steps))


def test_a_model_that_gives_noise_is_an_error(extra):
    nn = extra("torch").nn
    with pytest.raises(InputError, match="cannot tell different crops apart"):
        Reid(nn.Sequential(nn.Flatten(), nn.Dropout(0.9)))


def test_a_given_mean_and_deviation_are_used_and_checked(reid_file):
    found = Reid(reid_file(), mean=(0.5,) * 3, std=(0.5,) * 3)(picture((0, RED)), BOXES[:1])
    np.testing.assert_allclose(found, [np.array(RED[::-1]) / 127.5 - 1], atol=1e-5)
    with pytest.raises(InputError, match="cannot tell different crops apart"):
        Reid(reid_file(*FASTREID), mean=MEAN, std=STD)


def test_a_fastreid_export_on_the_command_line(reid_file, cli, tmp_path):
    with VideoWriter(tmp_path / "v.mp4", 10) as video:
        for k in range(30):
            video.write(picture((50, RED if k < 15 else BLUE)))
    (tmp_path / "det.txt").write_text("".join(f"{k},-1,50,0,40,100,0.9\n" for k in range(1, 31)))
    status, _, _ = cli(
        *("track", tmp_path / "v.mp4", "--detections", tmp_path / "det.txt"),
        *("--reid", reid_file(*FASTREID), "--out", tmp_path / "out.txt"),
    )
    assert status == 0 and set(np.loadtxt(tmp_path / "out.txt", delimiter=",")[:, 1]) == {1, 2}


def test_a_reid_model_in_the_pipeline(mean_colour, tmp_path):
    with VideoWriter(tmp_path / "v.mp4", 10) as video:
        for k in range(20):
            video.write(picture((50, RED if k < 15 else BLUE)))
    frames = trackkit.iter_tracks(
        tmp_path / "v.mp4", detector=lambda _: [box(50)], reid=mean_colour
    )
    *_, last = frames
    assert last.detections.embeddings.shape == (1, 3) and last.tracks.ids.tolist() == [2]
