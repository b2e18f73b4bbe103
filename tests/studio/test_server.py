import json
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from scenes import two_walkers

import trackkit
from trackkit import InputError
from trackkit.counting.shapes import read_shapes
from trackkit.io import read_tracks
from trackkit.training.splits import read_clips

LINE = {"kind": "line", "surface": 0, "pixels": [[320, 50], [320, 350]]}


def ask(link, path, values=None, **headers):
    url = urlsplit(link)
    connection = HTTPConnection(url.hostname, url.port)
    body = None if values is None else json.dumps(values)
    target = path if path.startswith("/") else url.path + path
    connection.request("POST" if body else "GET", target, body, headers)
    with connection.getresponse() as response:
        status, content = response.status, response.read()
    connection.close()
    return status, json.loads(content).get("result") if content[:1] == b"{" else content


@pytest.fixture
def link(serve, tmp_path):
    two_walkers(tmp_path)
    return serve("walk.mp4", "tracks.csv")


def test_only_its_own_link_is_answered(link):
    url = urlsplit(link)
    assert url.hostname == "127.0.0.1" and ask(link, "")[0] == 200
    assert ask(link, "zones/add", LINE, Origin=f"http://{url.netloc}")[0] == 200
    for path in "/", "/state", "/wrong/state", url.path[:-2] + "/state":
        assert ask(link, path)[0] == 403
    for headers in (
        {"Host": f"other.test:{url.port}"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
    ):
        assert ask(link, "zones/add", LINE, **headers)[0] == ask(link, "state", **headers)[0] == 403
    assert ask(link, "../server.py")[0] == ask(link, "zones/_set", {"shapes": {}})[0] == 404
    assert len(ask(link, "zones/show", {"surface": 0})[1]["shapes"]) == 1


@pytest.mark.parametrize(
    ("action", "values", "cause"),
    [
        ("zones/add", LINE | {"pixels": [[1, 1], [1, 1]]}, "two different points"),
        ("zones/save", {"path": "elsewhere.toml"}, "Unknown option"),
        ("tracks/merge", {"kept": 1, "other": 9}, "ID 9 has no rows"),
        ("tracks/at", {"surface": 0, "frame": "x"}, "integer"),
        ("camera/save", {"replace": True}, "four points"),
    ],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(link, tmp_path, action, values, cause):
    status, said = ask(link, action, values)
    assert status == 400 and cause in said.decode()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["tracks.csv", "walk.mp4"]


def test_a_file_that_changed_on_disk_is_kept_until_the_user_says(link, tmp_path):
    file = tmp_path / "walk-zones.toml"
    ask(link, "zones/add", LINE)
    assert ask(link, "zones/save", {"replace": False})[0] == 200
    file.write_text(theirs := file.read_text() + "# a note\n")
    assert ask(link, "zones/save", {"replace": False})[0] == 409 and file.read_text() == theirs
    assert ask(link, "zones/save", {"replace": True})[0] == 200 and file.read_text() != theirs


def test_what_the_page_does_not_show_of_a_zones_file_is_kept(serve, tmp_path):
    two_walkers(tmp_path)
    (tmp_path / "z.toml").write_text(
        "[lines.a]\npoints = [[1.234, 0], [1, 9]]\ndistances = { b = 5.0 }\n"
        "[lines.b]\npoints = [[7, 0], [7, 9]]\nground = true\n"
    )
    link = serve("walk.mp4", zones="z.toml")
    ask(link, "zones/rename", {"name": "b", "to": '"\n[x]'})
    ask(link, "zones/move", {"name": "a", "surface": 0, "pixels": [0, [3, 9]]})
    ask(link, "zones/save", {"replace": False})
    a, b = read_shapes("z.toml").values()
    assert a.points == ((1.234, 0), (3, 9)) and a.distances == {'"\n[x]': 5} and b.ground


def test_no_output_may_be_an_input(serve, tmp_path):
    two_walkers(tmp_path)
    for options in {"out": "tracks.csv"}, {"zones": "same.toml", "camera": "same.toml"}:
        with pytest.raises(InputError, match="already used"):
            serve("walk.mp4", "tracks.csv", **options)


def test_the_saved_tracks_are_read_by_every_command(link, tmp_path):
    ask(link, "tracks/merge", {"kept": 1, "other": 3})
    ask(link, "tracks/relabel", {"track": 2, "name": "=dog"})
    assert ask(link, "tracks/save", {"replace": False})[0] == 200
    edited = read_tracks("tracks-edited.csv")
    assert set(edited.ids) == {1, 2} and edited.class_names[edited.of(2).class_ids[0]] == "=dog"
    assert len(trackkit.render("tracks-edited.csv", "walk.mp4", "out.mp4").objects) == 2
    assert (
        trackkit.evaluate("tracks-edited.csv", "tracks.csv", by_class=False).combined["IDSW"] == 1
    )
    (clip,) = read_clips(["tracks-edited.csv"], "tracks.csv", None)
    assert clip.fps == 10 and np.array_equal(clip.truth.ids, edited.ids)


def test_ctrl_c_asks_before_it_discards_work(extra, tmp_path):
    extra("uvicorn"), two_walkers(tmp_path)
    command = [sys.executable, "-m", "trackkit", "studio", "walk.mp4", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as studio:
        try:
            link = studio.stdout.readline().strip()
            ask(link, "zones/add", LINE)
            studio.send_signal(signal.SIGINT)
            assert any("Not saved: zones" in line for line in studio.stderr)
            assert ask(link, "state")[0] == 200
            studio.send_signal(signal.SIGINT)
            assert studio.wait(60) == 0
        finally:
            studio.kill()


def test_points_stay_pixels(serve, tmp_path):
    two_walkers(tmp_path)
    (tmp_path / "p.csv").write_text(
        "frame,id,x,y\n" + "".join(f"{k},1,{9 * k},99\n" for k in range(70))
    )
    trackkit.Camera.from_angles(fov=50, tilt=30, height=4, image_size=(640, 360)).save(
        "walk-camera.toml"
    )
    link = serve("walk.mp4", "p.csv")
    assert ask(link, "tracks/at", {"surface": 0, "frame": 3})[1][0]["box"] == [18, 99, 18, 99]
    ask(link, "zones/add", LINE)
    ask(link, "zones/save", {"replace": False}), ask(link, "tracks/save", {"replace": False})
    assert trackkit.count("p-edited.csv", zones="walk-zones.toml").counts[0]["out"] == 1


def test_one_window_cannot_undo_anothers_points(link):
    change = {"view": 0, "points": [[5, 5, None, None]], "revision": 0}
    assert [ask(link, "camera/set_points", change)[0] for _ in range(2)] == [200, 400]
