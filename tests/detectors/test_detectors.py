import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import trackkit
from trackkit import InputError
from trackkit.detectors import Reid, Yolov8, Yolox
from trackkit.detectors.onnx_session import open_session


@pytest.fixture
def model(extra, tmp_path):
    """An ONNX file for 64 x 64 images that always gives the same output."""
    onnx = extra("onnx")
    extra("onnxruntime")

    def save(output, **metadata):
        value = onnx.numpy_helper.from_array(output[None].astype(np.float32))
        image, result = (
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in (("image", [1, 3, 64, 64]), ("out", [1, *output.shape]))
        )
        node = onnx.helper.make_node("Constant", [], ["out"], value=value)
        graph = onnx.helper.make_graph([node], "fixed", [image], [result])
        opset = [onnx.helper.make_opsetid("", 13)]
        built = onnx.helper.make_model(graph, opset_imports=opset, ir_version=8)
        onnx.helper.set_model_props(built, metadata)
        onnx.save(built, tmp_path / "m")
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


@pytest.mark.parametrize("scores", [[0.5], [1.0], [0.1, 0.2, 0.5]])
@pytest.mark.parametrize("candidates", [252, 255])  # three or four strides
def test_yolov5_output_is_decoded_and_suppressed(model, scores, candidates):
    output = np.zeros((candidates, 5 + len(scores)))
    output[5], output[6] = (40, 24, 16, 32, 0.8, *scores), (41, 24, 16, 32, 0.6, *scores)
    weights = model(output, names=str(list("abc"[: len(scores)])))
    found = trackkit.create_detector(weights=weights)(np.zeros((100, 128, 3), np.uint8))
    np.testing.assert_allclose(found.xyxy, [[64, 2, 96, 66]])
    assert found.scores.tolist() == [pytest.approx(0.8 * scores[-1])]
    assert found.class_ids.tolist() == [len(scores) - 1]


@pytest.mark.parametrize(
    ("tail", "metadata"),
    [
        ([0.9, 1], {"head": "RTDETRDecoder"}),
        ([0.9, 1], {}),
        ([0.2, 0.9], {}),  # older exports give each class's score
        ([0.2, 0.9, 0.1], {}),
    ],
)
def test_rtdetr_output_becomes_boxes_in_the_images_pixels(model, tail, metadata):
    output = np.zeros((300, 4 + len(tail)))
    output[7] = 0.5, 0.25, 0.25, 0.5, *tail
    found = Yolov8(model(output, **metadata))(np.zeros((100, 200, 3), np.uint8))
    assert (found.xyxy.tolist(), found.class_ids.tolist()) == ([[75, 0, 125, 50]], [1])
    assert found.scores.tolist() == [pytest.approx(0.9)]


def test_other_outputs_are_not_taken_for_boxes(model):
    with pytest.raises(InputError, match="not a YOLOv8 model"):  # YOLOX with one class
        Yolov8(model(np.tile([40, 24, 16, 32, 0.8, 0.7], (84, 1))))
    with pytest.raises(InputError, match="not a detection model"):  # YOLOv5 with masks
        Yolov8(model(np.zeros((252, 5 + 1 + 32)), names="{0: 'a'}"))


@pytest.fixture(params=["logs", "prints", "raises"])
def broken_cuda(request, extra, monkeypatch):
    """ONNX Runtime lists CUDA, which then fails in one of its three ways."""
    runtime, cause = extra("onnxruntime"), "libcudnn.so.9: cannot open shared object file"
    real, cpu = runtime.InferenceSession, "CPUExecutionProvider"

    def session(path, options, providers):
        if providers != [cpu]:
            if request.param == "raises":
                raise RuntimeError(cause)
            print(cause) if request.param == "prints" else os.write(2, cause.encode())
        return real(path, options, [cpu])

    monkeypatch.setattr(runtime, "InferenceSession", session)
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider", cpu])


@pytest.mark.parametrize("adapter", [Yolox, Yolov8, Reid])
def test_a_named_device_that_does_not_start_is_an_error(model, broken_cuda, adapter):
    with pytest.raises(InputError, match=r"Cannot use the device 'cuda'.*libcudnn\.so\.9"):
        adapter(model(np.zeros((84, 85))), device="cuda")


def test_the_default_device_gives_way_to_the_cpu_and_says_so(
    model, broken_cuda, capsys, monkeypatch
):
    monkeypatch.setenv("TRACKKIT_CORES", "3")
    assert Yolox(model(np.zeros((84, 85)))).side_by_side()[1] == 3  # as on any CPU
    out, said = capsys.readouterr()
    assert not out and said.count("Running on the CPU") == 1 and "libcudnn.so.9" in said


def test_a_device_that_starts_is_kept_for_the_whole_run(extra, monkeypatch):
    runtime, calls, cuda = extra("onnxruntime"), [], "CUDAExecutionProvider"
    session = SimpleNamespace(
        get_providers=lambda: [cuda], disable_fallback=lambda: calls.append(0)
    )
    monkeypatch.setattr(runtime, "get_available_providers", lambda: [cuda])
    monkeypatch.setattr(runtime, "InferenceSession", lambda *a: calls.append(a[2][0]) or session)
    assert open_session("any.onnx", "cuda:1", 1) is session
    assert calls == [(cuda, {"device_id": "1"}), 0]
