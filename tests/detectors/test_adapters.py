"""The adapters beside their own libraries, the default detector's download, and interop."""

import hashlib
import json
import os
import re
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import numpy as np
import pytest
from scenes import box, square_video, texture

import trackkit
from trackkit import InputError, create_detector, create_tracker, interop
from trackkit.data.detections import as_detections
from trackkit.detectors import FasterRcnn, Reid, Yolox, download
from trackkit.geometry.masks import mask_ious
from trackkit.geometry.overlap import iou_matrix
from trackkit.geometry.rotated import rotated_ious
from trackkit.io import open_source
from trackkit.pipeline.threads import spread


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


def test_yolov8_onnx_matches_ultralytics(data, ultralytics, extra, street):
    extra("onnxruntime")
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


class Trap:
    """Unpickling it makes a folder."""

    def __init__(self, marker):
        self.marker = str(marker)

    def __reduce__(self):
        return os.mkdir, (self.marker,)


@pytest.mark.parametrize("name", ["m.pt", "m.PT"])
@pytest.mark.parametrize("zipped", [True, False])
def test_an_ultralytics_file_runs_no_code(ultralytics, extra, cli, tmp_path, name, zipped):
    torch, marker, weights = extra("torch"), tmp_path / "marker", tmp_path / name
    torch.save({"model": Trap(marker)}, weights, _use_new_zipfile_serialization=zipped)
    status, _, said = cli("track", square_video(tmp_path / "my.mp4", 3), "--weights", weights)
    assert status == 1 and not marker.exists()
    assert "could run code" in said or name == "m.PT"  # older versions refuse it by its name
    assert not ultralytics.nn.tasks.SAFE_LOAD  # the caller's own loads are as they were
    torch.load(weights, weights_only=False)
    assert marker.exists()


def test_a_state_dictionary_runs_no_code(extra, tmp_path):
    extra("torchvision")
    extra("torch").save({"model": Trap(tmp_path / "marker")}, tmp_path / "f.pth")
    with pytest.raises(InputError, match="not a state dictionary"):
        create_detector("fasterrcnn", tmp_path / "f.pth")
    assert not (tmp_path / "marker").exists()


def test_libraries_too_old_to_load_safely_are_refused(ultralytics, extra, monkeypatch, tmp_path):
    (weights := tmp_path / "m.pt").touch()
    monkeypatch.delattr(extra("ultralytics.nn.tasks"), "SAFE_LOAD")
    with pytest.raises(InputError, match="upgrade ultralytics"):
        create_detector(weights=weights)
    monkeypatch.setattr(extra("torch"), "__version__", "2.5.1+cpu")
    for name in ("yolov8", "fasterrcnn"):
        with pytest.raises(InputError, match="upgrade torch"):
            create_detector(name, weights)


@pytest.mark.filterwarnings("ignore")  # the exporter's
def test_rtdetr_onnx_matches_ultralytics(ultralytics, extra, tmp_path):
    torch, _, _ = extra("torch"), extra("onnx"), extra("onnxruntime")
    torch.manual_seed(0)
    layers = {
        "backbone": [[-1, 1, "Conv", [16, 3, 2]]] * 3,
        "head": [[[2], 1, "RTDETRDecoder", ["nc", 32, 20, 4, 2, 1, 32]]],
    }
    (tmp_path / "r.yaml").write_text(json.dumps({"nc": 3} | layers))
    model = ultralytics.RTDETR(str(tmp_path / "r.yaml"))
    for name, weight in model.model.named_parameters():
        if weight.ndim > 1:  # as initialised, the boxes would not depend on the image
            torch.nn.init.normal_(weight, std=0.1 if "bbox" in name else 0.5)
    model.save(tmp_path / "r.pt")
    weights = ultralytics.RTDETR(tmp_path / "r.pt").export(format="onnx", imgsz=96, simplify=False)
    image = texture()[:100] // np.array([1, 2, 4], np.uint8)
    theirs = ultralytics.RTDETR(weights)(image, conf=0.1, imgsz=96, verbose=False)[0].boxes
    ours = create_detector(weights=weights)(image)
    assert len(ours) > 5 and ours.class_ids.tolist() == theirs.cls.tolist()
    np.testing.assert_allclose(ours.xyxy, theirs.xyxy, atol=0.01)
    np.testing.assert_allclose(ours.scores, theirs.conf, atol=1e-4)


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


@pytest.fixture
def transformers(extra):
    for module in ("torch", "torchvision", "timm"):
        extra(module)
    return extra("transformers")


@pytest.fixture(params=["DeformableDetr", "ConditionalDetr"])
def small_detr(request, transformers, tmp_path):
    """The folder of an untrained model with 150 queries and one class."""
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    config = getattr(transformers, f"{request.param}Config")(
        backbone_config=backbone,
        backbone=None,
        use_timm_backbone=False,
        use_pretrained_backbone=False,
        d_model=64,
        encoder_layers=1,
        decoder_layers=2,
        num_queries=150,
        num_labels=1,
    )
    transformers.AutoModelForObjectDetection.from_config(config).save_pretrained(tmp_path)
    processor = getattr(transformers, f"{request.param}ImageProcessor")
    processor(size={"height": 256, "width": 256}).save_pretrained(tmp_path)
    return tmp_path


def test_a_hugging_face_model_finds_more_than_100(small_detr):
    assert len(create_detector(str(small_detr), min_score=0)(texture())) == 150


def test_a_hugging_face_folder_runs_no_code(small_detr, extra):
    (small_detr / "model.safetensors").unlink()
    extra("torch").save({"w": Trap(small_detr / "marker")}, small_detr / "pytorch_model.bin")
    with pytest.raises(InputError):
        create_detector(str(small_detr))
    assert not (small_detr / "marker").exists()


@pytest.mark.parametrize("device", ["cuda:99", "meta"])
def test_a_torch_device_that_cannot_run_is_an_error(transformers, ultralytics, extra, device):
    for build in (
        partial(create_detector, "fasterrcnn"),
        partial(create_detector, "some/model"),
        partial(create_detector, "yolov8", "absent.pt"),
        partial(Reid, extra("torch").nn.AdaptiveAvgPool2d(1)),
    ):
        with pytest.raises(InputError, match=rf"Cannot use the device '{device}': \w+"):
            build(device=device)


def test_detr_from_the_hub_matches_its_pipeline(transformers, extra, street):
    name, image = "facebook/detr-resnet-50", street[0]
    ours = create_detector(name, classes="person", min_score=0.9)(image)
    theirs = transformers.pipeline("object-detection", name)(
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
    extra("onnxruntime")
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
    status, _, said = cli("track", square_video(tmp_path / "my.mp4", 3))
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
        status, _, said = cli("track", square_video(tmp_path / "my.mp4", 3))
    assert status == 1 and "--weights" in said and "--detector motion" in said
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


ROWS = np.array([box(0, score=0.01), box(100), box(200, label=3)], np.float32)


def test_supervision_keeps_masks_and_data(extra):
    masks = np.arange(3)[:, None, None] == np.indices((400, 600)).sum(axis=0) % 4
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
    assert np.array_equal(back.mask, masks[1:])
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


def test_a_dynamic_export_gets_the_pictures_aspect(ultralytics, extra, tmp_path):
    torch, _, _ = extra("torch"), extra("onnx"), extra("onnxruntime")
    torch.manual_seed(0)
    layers = {
        "backbone": [[-1, 1, "Conv", [16, 3, 2]]] * 5,
        "head": [[[2, 3, 4], 1, "Detect", ["nc"]]],
    }
    (tmp_path / "y.yaml").write_text(json.dumps({"nc": 3} | layers))
    model = ultralytics.YOLO(str(tmp_path / "y.yaml"), task="detect")
    for weight in (w for w in model.model.parameters() if w.ndim > 1):
        torch.nn.init.normal_(weight, std=0.2)  # as initialised, nothing would be found
    model.save(tmp_path / "y.pt")
    options = {"format": "onnx", "imgsz": 160, "dynamic": True, "simplify": False}
    weights, image = ultralytics.YOLO(tmp_path / "y.pt").export(**options), texture()[:100]
    detect = create_detector(weights=weights)
    theirs = ultralytics.YOLO(tmp_path / "y.pt")(
        image, conf=0.1, iou=0.7, imgsz=160, verbose=False
    )[0].boxes
    assert detect._model.letterboxed([image], True, True)[0].shape == (1, 3, 64, 160)
    ours = detect(image)
    assert len(ours) > 0 and iou_matrix(ours.xyxy, theirs.xyxy.double().numpy()).max(1).min() > 0.99


@pytest.mark.parametrize("is_end_to_end", [False, True])
@pytest.mark.parametrize(
    ("task", "head"),
    [
        ("obb", ["OBB", ["nc", 1]]),
        ("pose", ["Pose", ["nc", [5, 3]]]),
        ("segment", ["Segment", ["nc", 8, 16]]),
    ],
    ids=["obb", "pose", "segment"],
)
def test_exports_with_shapes_match_ultralytics(
    ultralytics, extra, tmp_path, task, head, is_end_to_end
):
    torch, _, _ = extra("torch"), extra("onnx"), extra("onnxruntime")
    torch.manual_seed(0)
    layers = {"backbone": [[-1, 1, "Conv", [16, 3, 2]]] * 5, "head": [[[2, 3, 4], 1, *head]]}
    settings = {"nc": 2, "end2end": is_end_to_end} | (
        {"kpt_shape": [5, 3]} if task == "pose" else {}
    )
    (tmp_path / "y.yaml").write_text(json.dumps(settings | layers))
    model = ultralytics.YOLO(str(tmp_path / "y.yaml"), task=task)
    for name, weight in model.model.named_parameters():
        if weight.ndim > 1 and "dfl" not in name:
            torch.nn.init.normal_(weight, std=1.9 / weight[0].numel() ** 0.5)
        elif re.search(r"cv2\.\d\.2\.bias", name):  # short distances to the sides: small boxes
            weight.data = -torch.arange(16.0).repeat(4)
        elif re.search(r"cv3\.\d\.2\.bias", name):  # scores around the threshold
            weight.data.fill_(-2.5)
    model.save(tmp_path / "y.pt")
    weights = ultralytics.YOLO(tmp_path / "y.pt").export(format="onnx", imgsz=160, simplify=False)
    image = texture()[:160]
    (result,) = ultralytics.YOLO(weights)(
        image, conf=0.1, iou=0.7, imgsz=160, retina_masks=True, verbose=False
    )
    ours, theirs = create_detector(weights=weights)(image), as_detections(result)
    theirs = theirs[(theirs.xyxy[:, 2:] > theirs.xyxy[:, :2]).all(axis=1)]  # not in the padding
    nearest = iou_matrix(theirs.xyxy, ours.xyxy).argmax(axis=1)
    assert len(theirs) > 20 and np.allclose(ours.scores[nearest], theirs.scores, atol=1e-4)
    if task == "obb":
        assert (
            len(ours) == len(theirs)
            and rotated_ious(ours.xywhr[nearest], theirs.xywhr).min() > 0.999
        )
    elif task == "pose":
        np.testing.assert_allclose(ours.keypoints[nearest], theirs.keypoints, atol=0.01)
    else:
        assert (
            np.median(mask_ious(ours.masks, theirs.masks, nearest, np.arange(len(theirs)))) > 0.99
        )
        (small,) = ultralytics.YOLO(weights)(image, conf=0.1, iou=0.7, imgsz=160, verbose=False)
        small = as_detections(small)  # masks at the network's size, cut at its pixels
        nearest = iou_matrix(theirs.xyxy, small.xyxy).argmax(axis=1)
        overlaps = mask_ious(small.masks, theirs.masks, nearest, np.arange(len(theirs)))
        assert np.median(overlaps) > 0.75
    tracks = create_tracker("sort", min_score=0).update(result)
    tracked = interop.to_ultralytics(tracks, result)
    assert (tracked.obb if task == "obb" else tracked.boxes).id.tolist() == tracks.ids.tolist()
