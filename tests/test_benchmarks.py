import shutil
import subprocess
import sys

import ablation
import pytest
import video
from entrants import entrant
from suites import SUITES
from support import ROOT, STORED, blocks

import trackkit
from trackkit.counting import Counter
from trackkit.simulation import simulate
from trackkit.training.clips import Clip


@pytest.fixture(scope="module")
def mot17(data):
    return SUITES["mot17"].load(data)


@pytest.mark.parametrize(
    ("name", "hota"), [("sort", 62.5), ("bytetrack", 67.7), ("ocsort", 66.2), ("botsort+gmc", 68.9)]
)
def test_recipes_match_their_papers_on_mot17(mot17, name, hota):
    scores = entrant(name).score(mot17)
    assert scores["GT"] == 53_890
    assert scores["HOTA"] >= hota


def run(script, *arguments):
    command = [sys.executable, ROOT / "benchmarks" / script, *arguments]
    return subprocess.check_output(command, text=True)


def test_the_official_layout_counts_each_video_once(data, tmp_path):
    for detector in ("DPM", "FRCNN", "SDP"):
        folder = tmp_path / "MOT17" / "train" / f"MOT17-09-{detector}"
        (folder / "gt").mkdir(parents=True)
        (folder / "det").mkdir()
        for name in ("seqinfo.ini", "gt/gt.txt", "det/det.txt"):
            shutil.copyfile(data / "MOT17" / "MOT17-09" / name, folder / name)
    (clip,) = SUITES["mot17-frcnn"].load(tmp_path)
    hota = entrant("sort").score([clip])["HOTA"]
    assert f"| mot17-frcnn | sort | {hota:.2f} |" in run("mot17.py", tmp_path, "--trackers", "sort")


@pytest.mark.parametrize("script", ["mot20.py", "pets09.py"])
def test_the_other_scripts_run(data, script):
    assert run(script, data, "--trackers", "sort").count("| sort |") >= 2


def test_a_users_own_cost_gets_its_ablation_table(data, tmp_path):
    page = blocks(ROOT / "docs" / "ablation.md", "python")
    (tmp_path / "mine.py").write_text(next(block for block in page if "TRACKERS" in block))
    table = run("mot17.py", data, "--suites", "mot17-5fps", "--trackers", tmp_path / "mine.py")
    hotas = [float(row.split("|")[3]) for row in table.splitlines()[2:]]
    assert len(set(hotas)) == 4
    assert hotas[0] == round(entrant("adaptive").score(SUITES["mot17-5fps"].load(data))["HOTA"], 2)


def test_the_speed_script_times_a_peer_and_plots(extra, tmp_path):
    extra("pyxtrackers"), extra("matplotlib")
    table = run(
        *("speed.py", tmp_path, "--suites", "crowd5", "crowd10", "--passes", "1"),
        *("--trackers", "bytetrack", "pyx:bytetrack", "--plot", tmp_path / "plot.png"),
    )
    assert "| pyx:bytetrack |" in table and (tmp_path / "plot.png").stat().st_size > 0


@pytest.mark.parametrize(
    ("suite", "hota"),
    [
        ("mot17", 70.5),
        ("mot17-5fps", 69),
        ("mot20", 78),
        ("mot20-public", 55),
        ("pets", 42),
        ("eth", 47),
    ],
)
def test_adaptive_holds_its_scores(data, suite, hota):
    assert entrant("adaptive").score(SUITES[suite].load(data))["HOTA"] >= hota


def test_the_first_releases_default_scores_as_it_did(mot17):
    hota = entrant(str(STORED / "adaptive-1.toml")).score(mot17)["HOTA"]
    assert hota == pytest.approx(71.16, abs=0.01)


def test_each_row_of_the_ablation_changes_the_tracker(data):
    whole, clips = trackkit.recipes.adaptive(signatures=False), SUITES["mot17-5fps"].load(data)
    clips += SUITES["mot20-yolov10"].load(data)  # which has faint boxes
    clips += SUITES["mot17-frcnn"].load(data)[3:]  # and merged ones
    clips += [
        Clip.of_scene(simulate(seed, "balls", frames=200)) for seed in range(4)
    ]  # and lone ones
    recipes = [whole, *dict(ablation.variants(whole)).values()]
    assert (
        len({tuple(c.track(recipe).xyxy.sum() for c in clips) for recipe in recipes})
        == len(recipes)
        > 10
    )
    table = run("ablation.py", data, "--suites", "mot17-5fps")
    assert float(table.partition("| `BoxFlow` | ")[2].split()[0]) < -1


def test_pets_from_pixels_holds_its_scores_and_counts(data, extra, tmp_path):
    """With some slack, since an int8 network's boxes depend on the processor."""
    extra("onnxruntime")
    pets, out, counter = data / video.PETS, tmp_path / "t.txt", Counter(video.LINES)
    detector = {"weights": data / video.MODELS["yolov8"], "classes": "person"}
    trackkit.track(pets / "video.avi", fps=7, refine=True, out=out, zones=counter, **detector)
    scores, true = trackkit.evaluate(pets, out), video.true_crossings(data)
    assert scores["MOTA"] >= 85 and scores["IDF1"] >= 85
    assert abs(video.crossings(counter) - true).sum() <= 0.08 * true.sum()
