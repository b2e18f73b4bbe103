import sys

import numpy as np
import pytest

import trackkit
from trackkit import InputError
from trackkit.detectors import Yolov8, Yolox


@pytest.fixture
def model(extra, tmp_path):
    """An ONNX file for 64 x 64 images that always gives the same output."""
    onnx = extra("onnx")
    extra("onnxruntime")

    def save(output):
        value = onnx.numpy_helper.from_array(output[None].astype(np.float32))
        image, result = (
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in (("image", [1, 3, 64, 64]), ("out", [1, *output.shape]))
        )
        node = onnx.helper.make_node("Constant", [], ["out"], value=value)
        graph = onnx.helper.make_graph([node], "fixed", [image], [result])
        opset = [onnx.helper.make_opsetid("", 13)]
        onnx.save(onnx.helper.make_model(graph, opset_imports=opset, ir_version=8), tmp_path / "m")
        return tmp_path / "m"

    return save


@pytest.mark.parametrize("decoded", [False, True])
def test_yolox_output_becomes_boxes_in_the_images_pixels(model, decoded):
    output = np.zeros((64 + 16 + 4, 8))
    output[64 + 6] = 0.5, 0.5, 0, np.log(2), 0.8, 0, 0.1, 0.5  # stride 16, cell (2, 1)
    output[64 + 7] = -0.5, 0.5, 0, np.log(2), 0.5, 0, 0.1, 0.5  # the same box, less sure
    if decoded:
        output[64 + 6 : 64 + 8, :4] = 40, 24, 16, 32
    found = Yolox(model(output))(np.zeros((100, 128, 3), np.uint8))
    np.testing.assert_allclose(found.xyxy, [[64, 16, 96, 80]], rtol=1e-6)
    assert (found.scores.tolist(), found.class_ids.tolist()) == ([pytest.approx(0.4)], [2])


def test_yolov8_output_becomes_boxes_in_the_images_pixels(model):
    output = np.zeros((7, 84))
    output[:, 5] = 40, 24, 16, 32, 0, 0.6, 0.2
    found = Yolov8(model(output))(np.zeros((100, 128, 3), np.uint8))  # padded by 7 at the top
    np.testing.assert_allclose(found.xyxy, [[64, 2, 96, 66]])
    assert (found.scores.tolist(), found.class_ids.tolist()) == ([pytest.approx(0.6)], [1])
    with pytest.raises(InputError, match="not a YOLOv8 model"):
        Yolov8(model(output.T))


def test_nothing_detected(model):
    assert len(Yolox(model(np.zeros((84, 85))))(np.zeros((9, 9, 3), np.uint8))) == 0


def test_wrong_weights(model, tmp_path):
    with pytest.raises(InputError, match="not a YOLOX model"):
        Yolox(model(np.zeros((6, 84))))
    (tmp_path / "junk.onnx").write_text("junk")
    with pytest.raises(InputError, match="not an ONNX model"):
        Yolox(tmp_path / "junk.onnx")
    with pytest.raises(InputError, match="does not exist"):
        Yolox(tmp_path / "none.onnx")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(
        ImportError, match=r'onnx extra: run `pip install "onnxruntime>=.*" "pooch>='
    ):
        Yolox("any.onnx")


def test_pets_from_pixels(cli, data, extra, tmp_path):
    extra("onnxruntime")
    sequence = data / "PETS09" / "PETS09-S2L1"
    status, _, _ = cli(
        *("track", sequence / "video.avi", "--fps", 7, "--tracker", "bytetrack"),
        *("--detector", "yolox", "--weights", data / "models" / "yolox_nano.onnx"),
        *("--classes", "person", "--out", tmp_path / "tracks.txt"),
    )
    scores = trackkit.evaluate(sequence, tmp_path / "tracks.txt")
    assert status == 0 and scores["MOTA"] >= 75 and scores["IDF1"] >= 57


def test_end_to_end_output_is_taken_as_it_is_and_clipped(model):
    output = np.zeros((300, 6))
    output[0] = 32, 8, 70, 40, 0.6, 5
    found = Yolov8(model(output))(np.zeros((100, 128, 3), np.uint8))
    assert (found.xyxy.tolist(), found.class_ids.tolist()) == ([[64, 2, 128, 66]], [5])
