import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT

import trackkit
from trackkit import Camera, InputError
from trackkit.evaluation import evaluate_ground
from trackkit.io import open_source, read_dataset
from trackkit.pipeline.demo import render_site
from trackkit.simulation.site import ring

SIZE = 192, 112
TINY = {
    "pixels": 128 * 80,
    "cell": 0.25,
    "width": 16,
    "heads": 2,
    "feed_forward": 32,
    "pretrained": False,
    "frozen_stages": 0,
    "augment": False,
}
BRIEF = TINY | {"epochs": 2, "frames": range(1, 13), "hold_out": 0.25, "precision": "no"}


@pytest.fixture(scope="module")
def mvtrack(extra):
    extra("accelerate"), extra("timm")
    return extra("trackkit.mvtrack")


@pytest.fixture(scope="module")
def torch(mvtrack, extra):
    return extra("torch")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    render_site(folder, cameras=3, people=3, frames=240, fps=3, side=5, size=SIZE)
    return folder


@pytest.fixture(scope="module")
def trained(mvtrack, site):
    """It learns from what `track_site` found, with no labels."""
    trackkit.track_site(site / "rig.toml", out=site / "found.csv")
    options = {"truth": site / "found.csv", "frames": range(1, 201), "hold_out": 0.1, "epochs": 4}
    return mvtrack.train(site / "rig.toml", site / "model", **options, **TINY)


def test_a_tiny_model_learns_a_simulated_scene(cli, site, trained, tmp_path):
    files = "--out", tmp_path / "g.csv", "--render", tmp_path / "g.mp4", "--frames", "201-240"
    assert cli("mvtrack", "track", site / "rig.toml", "--model", site / "model", *files)[0] == 0
    scores = evaluate_ground(site / "truth.csv", tmp_path / "g.csv", frames=range(201, 241))
    assert (
        scores["MOTA"] > 80
        and scores["mean"] < 0.25
        and open_source(tmp_path / "g.mp4").length == 40
    )
    assert trained[-1]["offset_error"] < trained[-1]["zero_motion_error"]
    assert (site / "model" / "curves.png").stat().st_size


def test_resuming_equals_not_stopping(mvtrack, torch, site, tmp_path, monkeypatch):
    from trackkit.mvtrack.objective import Objective
    from trackkit.mvtrack.storage import load_network

    def train(name, **changes):
        options = BRIEF | {"augment": True} | changes
        return mvtrack.train(
            site / "rig.toml", tmp_path / name, truth=site / "truth.csv", **options
        )

    straight, forward, calls = train("straight"), Objective.forward, iter(range(99))

    def stopping(self, example):
        if next(calls) == 3:
            signal.raise_signal(signal.SIGINT)
        return forward(self, example)

    monkeypatch.setattr(Objective, "forward", stopping)
    with pytest.raises(KeyboardInterrupt):
        train("stopped")
    with pytest.raises(InputError, match="other seed"):
        train("stopped", seed=1)
    assert train("stopped")[-1]["total"] == straight[-1]["total"] and next(calls) == 6
    ours, theirs = (load_network(tmp_path / name).state_dict() for name in ("straight", "stopped"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize(
    "variant",
    [
        "view_branch=false",
        "interaction=cross",
        "interaction=self",
        "head=coordinates",
        "two_frames=true",
    ],
)
def test_each_variant_trains_all_its_parts_and_tracks(cli, mvtrack, site, tmp_path, variant):
    from trackkit.mvtrack.storage import read

    settings = [
        word
        for item in [*(f"{k}={v}" for k, v in TINY.items()), variant, "epochs=1"]
        for word in ("--set", item)
    ]
    status, _, said = cli(
        "mvtrack",
        "train",
        site / "rig.toml",
        "--truth",
        site / "truth.csv",
        "--out",
        tmp_path,
        "--frames",
        "1-20",
        *settings,
    )
    assert status == 0 and "Epoch 1" in said
    network = mvtrack.MultiViewTracker.load(tmp_path).network
    stepped = [key for key in read(tmp_path / "training.safetensors")[1] if key.endswith("/step")]
    assert len(stepped) == len(list(network.parameters())) + 1
    assert (
        mvtrack.track(
            site / "rig.toml", tmp_path, frames=range(1, 4), render=tmp_path / "v.mp4"
        ).steps
        == 3
    )


def test_two_processes_train_one_network(mvtrack, site, tmp_path):
    settings = [word for k, v in (TINY | {"epochs": 1}).items() for word in ("--set", f"{k}={v}")]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    options = (
        "--truth",
        site / "truth.csv",
        "--out",
        tmp_path,
        "--frames",
        "1-20",
        "--device",
        "cpu",
    )
    subprocess.run(
        [*launcher, "-m", "trackkit", "mvtrack", "train", site / "rig.toml", *options, *settings],
        check=True,
        timeout=200,
    )
    assert mvtrack.storage.read(tmp_path / "training.safetensors")[2]["step"] == 18 // (3 * 2)


def test_deformable_attention_agrees_with_transformers(torch, extra):
    from trackkit.mvtrack.attention import deformable_attention

    theirs = extra(
        "transformers.models.deformable_detr.modeling_deformable_detr"
    ).MultiScaleDeformableAttention()
    torch.manual_seed(0)
    shapes = [(6, 8), (3, 4), (2, 2)]
    maps = [torch.randn(2, 12, *shape, requires_grad=True) for shape in shapes]
    places = (1.2 * torch.rand(2, 5, 3, 3, 4, 2) - 0.1).requires_grad_()
    weights = torch.rand(2, 5, 3, 3, 4, requires_grad=True)
    flat = (
        torch.cat([level.flatten(2) for level in maps], dim=2).transpose(1, 2).reshape(2, -1, 3, 4)
    )
    outputs = (
        deformable_attention(maps, places, weights),
        theirs(flat, torch.tensor(shapes), shapes, None, places, weights, 64),
    )
    torch.testing.assert_close(*outputs, atol=1e-5, rtol=1e-4)
    gradients = (
        torch.autograd.grad(output.square().sum(), [*maps, places, weights]) for output in outputs
    )
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["Terrace", "Wildtrack", "MultiviewX", "CMC/CMC1"])
@pytest.mark.parametrize("upside_down", [False, True])
def test_lifting_puts_a_marked_pixel_in_its_cell(mvtrack, torch, data, name, upside_down):
    from trackkit.mvtrack.attention import sample
    from trackkit.mvtrack.scene import Scene

    site = read_dataset(data / name).site
    for view in site.views.values():
        camera = view.camera
        if upside_down:  # as in MVCrowdTrack
            camera = camera.replace(projection=np.multiply(camera.projection, (1, 1, -1, 1)))
        scene = Scene.of({"it": camera}, site.area, 1, mvtrack.PRESETS["small"].replace(cell=0.5))
        (columns, rows), grid = scene.cells, torch.from_numpy(scene.lifting_grid(0))
        cells = np.argwhere(np.ones((columns, rows)))
        xy = scene.to_metres((cells + 0.5) / scene.cells)
        feet = camera.to_image(xy)
        heads = camera.to_image(
            np.column_stack([xy, np.full(len(xy), 1.7 * np.sign(camera.position[2]))])
        )
        shown = np.flatnonzero(
            camera.sees(xy) & (heads > 0).all(axis=1) & (heads < camera.image_size).all(axis=1)
        )
        k = shown[feet[shown, 1].argmax()]
        assert heads[k, 1] < feet[k, 1]
        for layer, (u, v) in ((0, feet[k]), (3, heads[k])):
            width, height = camera.image_size
            mark = np.exp(-np.hypot(np.arange(width) - u, np.arange(height)[:, None] - v))
            lifted = sample(torch.from_numpy(mark)[None, None], grid).view(4, rows, columns)[layer]
            assert divmod(int(lifted.argmax()), columns) == (cells[k, 1], cells[k, 0])


def test_a_zoomed_image_and_its_grid_move_together(torch):
    from trackkit.mvtrack.attention import sample
    from trackkit.mvtrack.objective import _moved

    images = torch.stack(torch.meshgrid(*[torch.arange(64.0)] * 2, indexing="ij"))[None, None]
    zoom = torch.tensor([[-0.9, 0.9]])
    shift = torch.tensor([[0.97, 0.02]])
    place = torch.tensor([[[[0.3, 0.6]]]])
    torch.testing.assert_close(
        sample(_moved(images, zoom, shift)[0], place * zoom + shift), sample(images[0], place)
    )


def test_another_rig_and_missing_or_late_views_are_refused(mvtrack, site, trained):
    cameras, load = ring(3, 5, SIZE), mvtrack.MultiViewTracker.load
    images = dict.fromkeys(cameras, np.zeros((112, 192, 3), np.uint8))
    for others, cause in (
        (ring(2, 5, SIZE), "trained for the cameras"),
        (ring(3, 6, SIZE), "not calibrated as"),
    ):
        with pytest.raises(InputError, match=cause):
            load(site / "model", others)
    for arguments, cause in (
        ((images | {"camera2": None},), "'camera2' is missing"),
        ((images, dict.fromkeys(cameras, 1.0) | {"camera3": 0.7}), "'camera3' is 0.300 s behind"),
        ((images | {"camera1": np.zeros((56, 96, 3), np.uint8)},), "96 x 56"),
    ):
        with pytest.raises(InputError, match=cause):
            load(site / "model").update(*arguments)
    smaller = load(site / "model", {k: camera.rescaled((96, 56)) for k, camera in cameras.items()})
    smaller.update(dict.fromkeys(cameras, np.full((56, 96, 3), 110, np.uint8)))
    assert smaller.heatmap.shape == smaller.scene.cells[::-1]


def test_a_rig_out_of_step_a_damaged_file_and_a_camera_without_heights(
    cli, mvtrack, site, trained, tmp_path
):
    copy = shutil.copytree(site, tmp_path / "site")
    text = (copy / "rig.toml").read_text()
    track = ("mvtrack", "track", copy / "rig.toml", "--out", tmp_path / "g.csv", "--model")
    (copy / "rig.toml").write_text(text + "fps = 1.5\n")
    assert "no frame from camera3" in cli(*track, site / "model")[2]
    (copy / "cut").write_bytes((site / "model" / "model.safetensors").read_bytes()[:9999])
    assert "is damaged" in cli(*track, copy / "cut")[2]
    Camera(ring(3, 5, SIZE)["camera1"].homography, image_size=SIZE).save(copy / "camera1.toml")
    assert (
        "needs heights"
        in cli(
            "mvtrack", "train", copy / "rig.toml", "--truth", site / "truth.csv", "--out", tmp_path
        )[2]
    )


def test_the_first_released_layout_of_weights_still_fits(mvtrack):
    from trackkit.mvtrack.network import Network
    from trackkit.mvtrack.scene import Scene

    released = mvtrack.PRESETS["small"].replace(interaction="cross")
    network = Network(Scene.of(ring(2, 5), (0, 0, 5, 5), 0.3, released))
    shapes = [f"{name} {list(tensor.shape)}" for name, tensor in network.state_dict().items()]
    assert shapes == (ROOT / "tests" / "stored" / "network-1.txt").read_text().splitlines()


@pytest.mark.parametrize("stride", [1, 2])
def test_a_stopped_run_carries_on_exactly(mvtrack, site, trained, tmp_path, monkeypatch, stride):
    def track(name, **options):
        files = {"out": tmp_path / name, "frames": range(1, 21)}
        return mvtrack.track(site / "rig.toml", site / "model", stride=stride, **files, **options)

    def interrupting(job, moment, found):
        if moment.number == 10:
            signal.raise_signal(signal.SIGINT)
        return usual(job, moment, found)

    usual = mvtrack.tracking.NetworkJob.track
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(mvtrack.tracking.NetworkJob, "track", interrupting)
        track("resumed.csv", checkpoint=tmp_path / "c.npz")
    track("resumed.csv", checkpoint=tmp_path / "c.npz")
    assert track("whole.csv").people == track("refined.csv", refine=True).people > 0
    assert (tmp_path / "resumed.csv").read_text() == (tmp_path / "whole.csv").read_text()
