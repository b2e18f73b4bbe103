"""The adapters beside their own libraries, the default detector's download, and interop."""

import hashlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import numpy as np
import pytest
from scenes import box, texture
from test_pipeline import film

import trackkit
from trackkit import InputError, create_detector, interop
from trackkit.detectors import FasterRcnn, Yolox, download
from trackkit.geometry.overlap import iou_matrix
from trackkit.io import open_source
from trackkit.pipeline.overlap import spread


@pytest.fixture(scope="module")
def street(data):
    frames = open_source(data / "PETS09" / "PETS09-S2L1" / "video.avi").frames
    return [image for _, image in islice(frames, 0, 400, 100)]


@pytest.fixture
def ultralytics(extra, monkeypatch, tmp_path):
    for name, value in {
        "CONFIG_DIR": str(tmp_path),
        "OFFLINE": "true",
        "AUTOINSTALL": "false",
    }.items():
        monkeypatch.setenv(f"YOLO_{name}", value)
    return extra("ultralytics")


def test_yolov8_onnx_matches_ultralytics(data, ultralytics, street):
    weights = data / "models" / "yolov8n_int8.onnx"
    theirs = ultralytics.YOLO(weights, task="detect")
    ours = create_detector(weights=weights, min_score=0.25)
    for image, found in zip(street, ours.batch(street), strict=True):
        boxes = theirs(image, verbose=False)[0].boxes
        overlaps = iou_matrix(boxes.xyxy.double().numpy(), found.xyxy)
        assert len(found) == len(boxes) > 3 and overlaps.max(axis=1).min() > 0.95
        assert found.class_ids[overlaps.argmax(axis=1)].tolist() == boxes.cls.tolist()


def test_frames_side_by_side_give_the_same_boxes(data, extra, street, monkeypatch):
    extra("onnxruntime")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as importing Ultralytics leaves it
    monkeypatch.setenv("TRACKKIT_CORES", "3")
    detect = create_detector("yolox", data / "models" / "yolox_nano.onnx", classes="person")
    narrow, threads = detect.side_by_side()
    assert threads == 3
    for image, found in zip(street, spread(narrow, street, threads), strict=True):
        assert len(found) > 2 and found.xyxy == pytest.approx(detect(image).xyxy, abs=0.01)
    monkeypatch.setenv("TRACKKIT_CORES", "all")
    with pytest.raises(InputError, match="TRACKKIT_CORES must be a whole number"):
        create_detector("yolox", data / "models" / "yolox_nano.onnx")


def test_an_untrained_ultralytics_file(ultralytics, extra, tmp_path):
    extra("torch").manual_seed(0)
    ultralytics.YOLO("yolov8n.yaml").save(tmp_path / "y.pt")
    theirs = ultralytics.YOLO(tmp_path / "y.pt")(texture(), conf=1e-5, max_det=1000, verbose=False)[
        0
    ].boxes
    ours = create_detector("yolov8", tmp_path / "y.pt", min_score=1e-5)(texture())
    assert len(ours) > 0 and ours.xyxy.tolist() == theirs.xyxy.tolist()


def test_an_untrained_faster_rcnn_finds_more_than_100(extra, tmp_path):
    torch, vision, name = extra("torch"), extra("torchvision"), "fasterrcnn_mobilenet_v3_large_fpn"
    torch.manual_seed(0)
    model = vision.models.get_model(
        name, weights_backbone=None, num_classes=3, box_score_thresh=0.1
    ).eval()
    torch.save(model.state_dict(), tmp_path / "f.pth")
    image = texture() // np.array([1, 2, 4], np.uint8)
    with torch.no_grad():
        (theirs,) = model([vision.transforms.functional.to_tensor(image[..., ::-1].copy())])
    ours = FasterRcnn(tmp_path / "f.pth", architecture=name)(image)
    assert len(ours) > len(theirs["boxes"]) == 100
    np.testing.assert_allclose(ours.xyxy[:100], theirs["boxes"], atol=1e-3)
    with pytest.raises(InputError, match="not a state dictionary of fasterrcnn_resnet50_fpn"):
        FasterRcnn(tmp_path / "f.pth")


def test_detr_from_the_hub_matches_its_pipeline(extra, street):
    name, image = "facebook/detr-resnet-50", street[0]
    ours = create_detector(name, classes="person", min_score=0.9)(image)
    theirs = extra("transformers").pipeline("object-detection", name)(
        extra("PIL.Image").fromarray(image[..., ::-1]), threshold=0.9
    )
    boxes = [list(each["box"].values()) for each in theirs if each["label"] == "person"]
    assert len(boxes) >= 3
    np.testing.assert_allclose(ours.xyxy, boxes, atol=1)


def test_bytetracks_input_is_rgb_and_normalized(data, extra, monkeypatch):
    extra("onnxruntime")
    detector, inputs = Yolox(data / "models" / "yolox_nano.onnx", normalized=True), []
    run = detector._model._run
    monkeypatch.setattr(
        detector._model, "_run", lambda batch: (inputs.append(batch), run(batch))[1]
    )
    detector(np.full((50, 100, 3), (0, 51, 255), np.uint8))
    for row, rgb in ((0, [1, 0.2, 0]), (-1, [114 / 255] * 3)):
        expected = (np.array(rgb) - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        np.testing.assert_allclose(inputs[0][0, :, row, 0], expected, atol=1e-5)


@pytest.mark.parametrize("device", ["gpu", "cuda:x"])
def test_an_unknown_device(data, extra, device):
    extra("onnxruntime")
    with pytest.raises(InputError, match="Unknown device"):
        create_detector("yolox", data / "models" / "yolox_nano.onnx", device)


@pytest.fixture
def publisher(data, extra, tmp_path, monkeypatch):
    """A loopback server that has YOLOX-Nano under the default detector's name."""
    extra("pooch")
    weights = (data / "models" / "yolox_nano.onnx").read_bytes()
    (tmp_path / download.NAME).write_bytes(weights)
    monkeypatch.setattr(download, "SHA256", hashlib.sha256(weights).hexdigest())
    monkeypatch.setattr(download.platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("TRACKKIT_MIRROR", f"http://127.0.0.1:{server.server_address[1]}")
        yield tmp_path / download.NAME
        server.shutdown()


def test_with_no_options_the_detector_is_fetched_once(cli, publisher, tmp_path):
    status, _, said = cli("track", film(tmp_path / "my.mp4", 3))
    assert status == 0 and "Fetching" in said and "Wrote my-tracks.txt and my-tracks.mp4" in said
    publisher.unlink()
    status, _, said = cli("track", "my.mp4")
    assert status == 0 and "Fetching" not in said


@pytest.mark.parametrize("fault", ["tampered", "missing", "offline"])
def test_a_failed_download_says_what_to_do_and_leaves_nothing(
    cli, publisher, tmp_path, monkeypatch, fault
):
    publisher.write_bytes(b"other") if fault == "tampered" else publisher.unlink()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        if fault == "offline":
            monkeypatch.setenv("TRACKKIT_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        status, _, said = cli("track", film(tmp_path / "my.mp4", 3))
    assert status == 1 and "--weights" in said and "--detector motion" in said
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


ROWS = np.array([box(0, score=0.01), box(100), box(200, label=3)], np.float32)


def test_supervision_keeps_masks_and_data(extra):
    masks = np.arange(3)[:, None, None] == np.arange(4).reshape(2, 2)
    found = extra("supervision").Detections(
        ROWS[:, :4], masks, ROWS[:, 4], ROWS[:, 5].astype(int), data={"name": list("abc")}
    )
    tracks = trackkit.create_tracker("bytetrack").update(found)
    back = interop.to_supervision(tracks, found)
    assert (back.tracker_id.tolist(), list(back["name"]), found.tracker_id) == (
        [1, 2],
        ["b", "c"],
        None,
    )
    assert back.mask.tolist() == masks[1:].tolist()
    assert interop.to_supervision(tracks).class_id.tolist() == [0, 3]


def test_ultralytics_torchvision_and_boxmot(ultralytics, extra):
    rows = extra("torch").from_numpy(ROWS)
    results = ultralytics.engine.results.Results(
        texture(), "", dict.fromkeys(range(4), "x"), boxes=rows
    )
    found = {"boxes": rows[:, :4], "scores": rows[:, 4], "labels": rows[:, 5].long()}
    for given in ([results], found):
        tracks = trackkit.create_tracker("bytetrack").update(given)
        assert interop.to_boxmot(tracks)[:, [4, 6, 7]].tolist() == [[1, 0, 1], [2, 3, 2]]
    back = interop.to_ultralytics(tracks, results)
    assert (back.boxes.id.tolist(), back.boxes.cls.tolist(), results.boxes.id) == (
        [1, 2],
        [0, 3],
        None,
    )
    assert back.plot().shape == texture().shape
    assert {
        k: v.tolist()
        for k, v in interop.to_torchvision(tracks, found).items()
        if v.ndim == 1 and k != "scores"
    } == {"labels": [0, 3], "ids": [1, 2]}
    assert (
        len(interop.to_ultralytics(trackkit.create_tracker().update(results[:0]), results[:0])) == 0
    )
