"""`count` and `render`, against plain computations on whole paths."""

import collections
import csv
import signal
from datetime import datetime
from html.parser import HTMLParser
from itertools import groupby, pairwise
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from scenes import square_video

import trackkit
from trackkit import Camera, InputError, Paths, Trajectories
from trackkit.counting import Counter, Line, Zone, steps
from trackkit.counting.distribution import Distribution
from trackkit.drawing.plan import X_AXIS, Y_AXIS, FloorPlan
from trackkit.io import open_source, read_paths, read_tracks
from trackkit.io.images import read_image, write_image
from trackkit.pipeline.camera_job import CameraJob


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def movers(*specs):
    """Each is an ID, a class, its frames, and the place of its feet as a function of the frame."""
    rows = sorted((f, k, label, *place(f)) for k, label, frames, place in specs for f in frames)
    frames, ids, labels, x, y = np.transpose(rows)
    xyxy = np.column_stack([x - 10, y - 40, x + 10, y])
    whole = (column.astype(np.int64) for column in (frames, ids, labels))
    return Trajectories(
        next(whole), next(whole), xyxy, None, next(whole), class_names=("car", "bus")
    )


def plain_events(times, places, margins, shape, ends):
    """One track's (time, direction) by the documented rules, from its runs on each side."""
    points = np.array(shape.points)
    if isinstance(shape, Zone):
        corners = points.astype(np.float32)
        depths = np.array([cv2.pointPolygonTest(corners, p, True) for p in places.tolist()])
    else:
        dx, dy = (points[1] - points[0]) / np.linalg.norm(points[1] - points[0])
        depths = (places - points[0]) @ [-dy, dx] * (-1 if shape.ground else 1)
    runs = [list(run) for _, run in groupby(np.flatnonzero(depths), lambda k: depths[k] > 0)]
    is_in, events, old_reach = isinstance(shape, Line) and depths[runs[0][0]] > 0, [], 0
    for n, run in enumerate(runs):
        side, reach = depths[run[0]] > 0, (np.abs(depths) / margins)[run].max()
        time = times[run[0]]
        if n and isinstance(shape, Line):
            before = runs[n - 1][-1]
            time = np.interp(
                0, [-abs(depths[before]), abs(depths[run[0]])], times[[before, run[0]]]
            )
        is_last = ends and n == len(runs) - 1
        stays = len(run) >= 3 and (not events or reach >= 1 or old_reach >= 2)
        if side == is_in:
            old_reach = max(old_reach, reach)
        elif stays or (is_last and (reach >= 2 if isinstance(shape, Line) else is_in)):
            events.append((time, "in" if side else "out"))
            is_in, old_reach = side, reach
    return events + [(times[-1], "out")] * bool(ends and is_in and isinstance(shape, Zone))


def check_against_plain(rows, fps, shapes):
    counts, dwells, travels = collections.Counter(), [], collections.defaultdict(list)
    for track in map(rows.of, np.unique(rows.ids)):
        if track.xyxy is None:
            places, margins = track.xy, 0.2
        else:
            x1, _, x2, y2 = track.xyxy.T
            places, margins = np.column_stack([(x1 + x2) / 2, y2]), (x2 - x1) / 4
        own = (track.frames - 1) / fps, places, margins
        ends, stops = track.frames[-1] < rows.frames[-1], []
        for name, shape in shapes.items():
            events = plain_events(*own, shape, ends)
            counts.update((name, way) for _, way in events)
            times = [time for time, _ in events]
            if isinstance(shape, Line):
                stops += [(time, time, name) for time in times]
            else:
                dwells += list(np.diff(times)[::2])
                stops += zip(times[::2], [*times[1::2], np.nan], [name] * 99, strict=False)
        for (_, left, origin), (came, _, destination) in pairwise(sorted(stops)):
            if origin != destination:
                travels[origin, destination].append(came - left)

    tables = trackkit.count(rows, zones=Counter(shapes), fps=fps)
    totals = {row["name"]: row for row in tables.counts if row["class"] == "all"}
    assert {key: totals[key[0]][key[1]] for key in counts} == counts
    assert len(tables.events) == counts.total() > 20
    assert totals["zone"]["mean_dwell"] == pytest.approx(np.mean(dwells))
    moved = {(r["origin"], r["destination"]): r for r in tables.movements if r["class"] == "all"}
    assert moved.keys() == travels.keys() and len(moved) > 1
    for pair, seconds in travels.items():
        assert moved[pair]["count"] == len(seconds)
        assert moved[pair]["mean_seconds"] == pytest.approx(np.mean(seconds))
    times = [row["time"] for row in tables.events]
    assert times == sorted(times) and len(tables.objects) == len(set(rows.ids))


def upright(x, **options):
    return Line([(x, -5000), (x, 5000)], **options)


def rectangle(x1, y1, x2, y2, **options):
    return Zone([(x1, y1), (x2, y1), (x2, y2), (x1, y2)], **options)


@pytest.mark.parametrize(
    ("folder", "fps", "lines", "zone"),
    [
        ("PETS09/PETS09-S2L1", 7, (250, 600), (330, 200, 520, 400)),
        ("CityFlow/S03_c010", 10, (500, 1300), (650, 250, 1150, 900)),
    ],
)
def test_true_boxes_count_as_in_a_plain_computation(data, folder, fps, lines, zone):
    rows = read_tracks(data / folder / "gt" / "gt.txt")
    shapes = {"west": upright(lines[0]), "east": upright(lines[1]), "zone": rectangle(*zone)}
    check_against_plain(rows[rows.scores != 0], fps, shapes)


def test_true_positions_count_as_in_a_plain_computation(data):
    rows = read_paths(data / "Terrace" / "ground_tracks.csv")
    (x1, y1), (x2, y2) = np.percentile(rows.xy, [30, 70], axis=0) + 0.001
    shapes = {"west": upright(x1 - 0.6, ground=True), "east": upright(x2 + 0.6, ground=True)}
    check_against_plain(rows, 25, shapes | {"zone": rectangle(x1, y1, x2, y2, ground=True)})


def wanderers(seed, count=25):
    random = np.random.default_rng(seed)
    walks = (
        random.uniform(0, 400, (count, 1, 2))
        + random.normal(0, 1, (count, 300, 2)).cumsum(1).cumsum(1) / 4
    )
    starts = random.integers(1, 200, count)
    return movers(
        *(
            (k, k % 2, range(s, s + 100 + 5 * k), lambda f, k=k, s=s: walks[k, f - s])
            for k, s in enumerate(starts)
        )
    )


SHAPES = {"west": upright(100), "east": upright(300), "zone": rectangle(150, 50, 250, 350)}


@pytest.mark.parametrize("seed", range(5))
def test_random_walks_count_as_in_a_plain_computation(seed):
    check_against_plain(wanderers(seed), 10, SHAPES)


@pytest.mark.parametrize("seed", range(3))
def test_the_size_of_a_chunk_changes_nothing(seed, monkeypatch):
    rows = wanderers(seed)
    rows = rows[np.random.default_rng(seed).random(len(rows)) > 0.2]
    results = []
    for chunk in (1, 700, 10**6):
        monkeypatch.setattr(steps, "CHUNK", chunk)
        tables = trackkit.count(rows, zones=Counter(SHAPES), fps=10, interval=7)
        results.append(str({name: sorted(map(str, rows)) for name, rows in vars(tables).items()}))
    assert results[0] == results[1] == results[2]


ROAD = """
[lines.first]
points = [[0, 100], [400, 100]]
directions = ["south", "north"]
distances = { second = 20 }
[lines.second]
points = [[0, 300], [400, 300]]
[zones.bay]
points = [[300, 0], [400, 0], [400, 90], [300, 90]]
"""


@pytest.fixture
def road():
    """At 10 fps and 10 px a metre: a car at 20 m/s, a bus at 10 the other way, and one parked."""
    Path("z.toml").write_text(ROAD)
    movers(
        (7, 0, range(1, 20), lambda f: (50, 20 * f + 5)),
        (3, 1, range(700, 739), lambda f: (150, 395 - 10 * (f - 700))),
        (9, 0, range(1, 1501), lambda f: (350 + f % 2, 60)),
    ).save("t.csv", fps=10)
    return "count", "t.csv", "--zones", "z.toml"


def test_intervals_are_in_clock_time_with_named_directions(cli, road):
    assert (
        cli(*road, "--counts", "c.csv", "--interval", "1m", "--start", "2027-03-01 07:59:30")[0]
        == 0
    )
    rows = [row for row in table("c.csv") if row["name"] == "first"]
    assert [(r["start"][11:], r["direction"], r["class"]) for r in rows if r["count"] == "1"] == [
        ("07:59:00", "south", "all"),
        ("07:59:00", "south", "car"),
        ("08:00:00", "north", "all"),
        ("08:00:00", "north", "bus"),
    ]
    spans = [
        (r["end"], r["seconds"]) for r in rows if (r["direction"], r["class"]) == ("south", "all")
    ]
    assert spans == [
        (f"2027-03-01 08:0{k}:00", s) for k, s in enumerate(["30.00", "60.00", "59.90"])
    ]


def test_a_videos_own_start_is_used(road):
    square_video("plain.mp4", 20)
    movers((7, 0, range(1, 20), lambda f: (50, 20 * f + 5))).save("t.csv", fps=10)
    with av.open("plain.mp4") as source, av.open("v.mp4", "w") as target:
        target.metadata["creation_time"] = "2027-03-01T08:00:00Z"
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            target.mux(packet)
    for video, expected in (("v.mp4", ":00.375"), ("plain.mp4", "")):
        clock = trackkit.count("t.csv", video, zones="z.toml").events[0]["clock"]
        assert clock[16:23] == expected


def test_speeds_between_lines_objects_and_unknown_values(cli, road):
    files = (f"--{name}={name}.csv" for name in ("counts", "events", "movements", "objects"))
    assert "first: 1 south, 1 north" in cli(*road, *files, "--units", "km/h")[2]
    ways = [
        [r[k] for k in ("origin", "destination", "mean_seconds")] for r in table("movements.csv")
    ]
    assert ways == [["first", "second", "1.00"], ["second", "first", "2.00"]]
    assert [row["speed"] for row in table("events.csv")] == ["", "", "72.00", "", "36.00"]
    car, bus, parked = table("objects.csv")
    assert [
        car[k] for k in ("id", "class", "last_time", "path_pixels", "top_speed", "visited")
    ] == [*("7", "car", "1.8000", "360.00", "72.00", "first|second")]
    assert (bus["origin"], bus["median_speed"], bus["path_metres"]) == ("second", "36.00", "")
    assert float(parked["path_pixels"]) < 2 and parked["median_speed"] == ""
    line, *_, bay = table("counts.csv")
    assert (line["occupancy"], line["peak"], bay["occupancy"], bay["mean_dwell"]) == (
        "",
        "",
        "1",
        "",
    )


@pytest.mark.parametrize("seed", range(3))
def test_speeds_on_a_simulated_road_are_within_3_percent(seed):
    random = np.random.default_rng(seed)
    camera = Camera.from_angles(fov=50, tilt=18, height=8, image_size=(1280, 720))
    speeds, rows = np.sort(random.uniform(10, 35, 12)), []
    for k, speed in enumerate(speeds):
        frames = np.arange(int(30 * 45 / speed))
        places = np.column_stack([0 * frames + 3.5 * (k % 3 - 1), 60 - speed * frames / 30])
        (x, y), half = camera.to_image(places).T, 1200 / places[:, 1]
        boxes = np.column_stack([x - half, y - 1.6 * half, x + half, y])
        boxes += random.normal(0, 0.02, boxes.shape) * half[:, None]
        rows += [(f + 1 + 70 * k, *b) for f, b in zip(frames, boxes, strict=True)]
    lines = (f"{f},{x1},{y1},{x2},{y2},0.9\n" for f, x1, y1, x2, y2 in sorted(rows))
    Path("d.csv").write_text("frame,x1,y1,x2,y2,score\n" + "".join(lines))
    far, near = (camera.to_image([(-7, y), (7, y)]) for y in (40, 22))
    trackkit.track(detections="d.csv", fps=30, out="t.csv")
    shapes = {"far": Line(far, distances={"near": 18}), "near": Line(near)}
    trapped = trackkit.count("t.csv", zones=Counter(shapes))
    seen = trackkit.count("t.csv", zones=Counter({"near": Line(near)}), camera=camera)
    for tables in (trapped, seen):
        found = [row["speed"] for row in tables.events if row["name"] == "near"]
        np.testing.assert_allclose(sorted(found), speeds, rtol=0.03)
        np.testing.assert_allclose(
            sorted(row["median_speed"] for row in tables.objects), speeds, rtol=0.03
        )
        assert tables.counts[-1]["speed_85"] == pytest.approx(np.percentile(speeds, 85), rel=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_percentiles_are_numpys(seed):
    values, kept = np.random.default_rng(seed).lognormal(2, 1, 1 + seed**4), Distribution()
    for value in [*values, np.nan]:
        kept.add(value)
    for percent in (0, 50, 85, 100):
        assert kept.percentile(percent) == pytest.approx(np.percentile(values, percent), rel=1e-3)


def test_the_report_keeps_names_as_text_and_loads_nothing(road):
    name = "<script>alert(1)</script> & <b>é"
    zones = Counter(
        {name: Line([(0, 100), (400, 100)], directions=[name, '"x"']), "z": SHAPES["zone"]}
    )
    Path("t.csv").rename("<i>.csv")
    trackkit.count(Path("<i>.csv").absolute(), zones=zones, report="s.html")
    tags, texts, links = set(), [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.extend(value for key, value in attributes if key in ("src", "href"))

        def handle_data(self, text):
            texts.append(text)

    Reader().feed(page := Path("s.html").read_text(encoding="utf-8"))
    assert not tags & {"script", "b", "i", "link"} and {"svg", "table"} <= tags
    assert {name, "Movements", "Dwell", "Study of <i>.csv"} <= set(texts)
    assert len(links) == 4 and all(link.startswith("data:image") for link in links)
    assert str(Path.cwd()) not in page


def test_dwell_is_where_one_stays_and_presence_where_they_pass(road):
    trackkit.count("t.csv", image_size=(400, 400), heatmap="p.png", dwell_heatmap="d.png")
    presence, dwell = (read_image(name).astype(int).sum(axis=2) for name in ("p.png", "d.png"))
    parked, lane, nowhere = (120, 700), (400, 100), (600, 600)
    assert presence[lane] > presence[parked] == presence[nowhere]
    assert dwell[parked] > dwell[nowhere] == dwell[400, 500]


def test_a_plans_axes_pass_through_the_true_origin():
    plan = FloorPlan(600, {}, (-3, -1, 9, 5))
    x, y = plan.to_plan(np.zeros(2)).round().astype(int)
    assert (tuple(plan.image[100, x]), tuple(plan.image[y, 500])) == (Y_AXIS, X_AXIS)
    assert x < 300 < y


def test_ground_positions_are_drawn_on_a_picture_of_the_plan(cli):
    Paths.from_rows([(k, 5, 1 + k / 10, 1) for k in range(1, 41)]).save("g.csv", fps=10)
    write_image(
        "plan.png",
        np.vstack(
            [np.full((50, 100, 3), colour, np.uint8) for colour in ((255, 0, 0), (0, 0, 255))]
        ),
    )
    plan = "--plan", "plan.png", "--plan-area", "0,0,8,8"
    assert cli("render", "g.csv", "--out", "g.mp4", *plan, "--heatmap", "h.png")[0] == 0
    assert open_source("g.mp4").length == 40
    assert [read_image("h.png")[y, 780].argmax() for y in (200, 550)] == [0, 2]


def test_render_keeps_the_ids_and_checks_the_length(cli):
    video, rows = square_video("v.mp4"), movers((41, 0, range(1, 41), lambda f: (100, 100)))
    rows.save("t.txt")
    assert cli("render", "t.txt", video)[0] == 0
    _, image = next(iter(open_source("t-render.mp4").frames))
    assert (
        np.abs(image[52:58, 90].astype(int) - trackkit.drawing.colour_of(41)).max(axis=1).min() < 60
    )
    assert "goes on" not in cli("count", "t.txt", video, "--objects", "o.csv")[2]
    assert [(row["id"], row["last_time"]) for row in table("o.csv")] == [("41", "1.9500")]
    with pytest.raises(InputError, match="frame 45, but the video has 40"):
        trackkit.render(rows.replace(frames=rows.frames + 5), video, "x.mp4")
    assert not Path("x.mp4").exists()


def test_track_gives_what_count_gives_and_resumes_exactly(monkeypatch, caplog):
    wanderers(1, 10).save("in.csv", fps=10)
    names = "counts", "events", "movements", "objects"

    def options(prefix):
        files = {name: f"{prefix}-{name}.csv" for name in names}
        return files | {"zones": Counter(SHAPES), "interval": 10, "start": "2027-03-01"}

    def run(prefix):
        own = {"out": f"{prefix}.csv", "checkpoint": f"{prefix}.npz", "heatmap": f"{prefix}.png"}
        trackkit.track(detections="in.csv", image_size=(400, 400), **own, **options(prefix))

    def stopping(job, moment, found):
        if moment.number in (120, 150, 201):
            signal.raise_signal(signal.SIGINT)
        return track(job, moment, found)

    run("whole")
    assert "has IDs, which are ignored" in caplog.text
    track = CameraJob.track
    monkeypatch.setattr(CameraJob, "track", stopping)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            run("broken")
    run("broken")
    for name in (*(f"-{name}.csv" for name in names), ".png"):
        assert Path(f"broken{name}").read_bytes() == Path(f"whole{name}").read_bytes()
    trackkit.count("whole.csv", **options("later"))
    assert len(table("whole-events.csv")) > 5
    for name, keys in (("events", ("name", "direction", "id")), ("counts", ("start", "count"))):
        ours, theirs = (
            [[r[k] for k in keys] for r in table(f"{p}-{name}.csv")] for p in ("whole", "later")
        )
        assert ours == theirs


@pytest.mark.parametrize(
    ("shape", "is_out"),
    [
        (Line([(0, 399), (400, 399)]), True),
        (Line([(500, 0), (500, 400)]), True),
        (rectangle(-90, 0, 2, 400), True),
        (Line([(-900, 390), (900, 390)]), False),
        (rectangle(-50, -50, 450, 450), False),
    ],
)
def test_a_shape_out_of_reach_is_pointed_out(road, caplog, shape, is_out):
    trackkit.count("t.csv", zones=Counter({"it": shape}), image_size=(400, 400))
    assert ("Nothing can be counted at 'it'" in caplog.text) == is_out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--interval", "soon"], "as in 30s"),
        (["--start", "8 o'clock"], "date and time"),
        (["--units", "knots"], "Unknown unit"),
        (["--plan", "p.png"], "go together"),
        (["--heatmap", "h.png", "--floor"], "needs a calibration"),
        (["--report", "t.csv"], ".html"),
        (["--counts", "t.csv"], "already used"),
    ],
)
def test_bad_options_are_refused(cli, road, flags, cause):
    status, _, said = cli(*road, *flags)
    assert status == 1 and cause in said


def test_no_tracks_give_empty_tables_and_detections_an_error(cli, road):
    Path("t.csv").write_text("frame,id,left,top,width,height\n")
    assert cli(*road, "--report", "s.html", "--counts", "c.csv")[0] == 0
    assert [row["in"] for row in table("c.csv")] == ["0"] * 3
    Path("t.csv").write_text("1,-1,0,0,10,10,0.9\n")
    assert "look like detections" in cli(*road)[2]


def test_intervals_span_the_video_and_leave_out_holes():
    gate, video = Counter({"it": upright(100)}), square_video("v.mp4", 80)
    late = movers((1, 0, range(45, 55), lambda f: (10 * f - 395, 50)))
    rows = trackkit.count(late, video, zones=gate, interval=1).intervals[1::2]
    assert [(round(r["seconds"], 2), r["count"]) for r in rows] == [
        (1, 0),
        (1, 0),
        (1, 1),
        (0.95, 0),
    ]
    with pytest.raises(InputError, match="the video has 80"):
        trackkit.count(late.replace(frames=late.frames + 100), video, zones=gate)

    rows = movers((1, 0, range(1, 101), lambda f: (20, 50)))
    rows = rows.replace(times=(rows.frames - 1) / 10 + 25 * (rows.frames > 50))
    seen = trackkit.count(rows, zones=gate, interval=10).intervals[::2]
    assert [round(row["seconds"], 1) for row in seen] == [5, 0, 0, 4.9]
    assert np.isnan([row["count"] for row in seen]).tolist() == [False, True, True, False]


def test_an_object_has_one_class():
    rows = movers((1, 0, range(1, 60), lambda f: (5 * f + 1, 50)))
    rows = rows.replace(class_ids=(abs(rows.frames - 21) < 4).astype(np.int64))
    for name, count in (("car", 1), ("bus", 0)):
        options = {"zones": Counter({"it": upright(100)}), "fps": 10, "interval": 60}
        assert len(trackkit.count(rows, classes=name, **options).events) == count


def test_a_late_exit_is_counted_in_its_own_interval(monkeypatch):
    monkeypatch.setattr(steps, "CHUNK", 1)
    hidden = 1, 0, [*range(1, 11), *range(100, 105)], lambda f: (200 if f < 50 else 20, 100)
    rows = movers(hidden, (2, 0, range(1, 110), lambda f: (20, 300)))
    tables = trackkit.count(rows, zones=Counter({"z": SHAPES["zone"]}), fps=1, interval=15)
    assert {row["start"] for row in tables.intervals if row["count"]} == {"0:00:00"}


def test_a_files_own_dates_count_from_its_first_frame():
    rows = movers((1, 0, range(601, 660), lambda f: (5 * (f - 600) + 2.5, 50)))
    rows = rows.replace(times=1_800_000_000 + (rows.frames - 1) / 10)
    (event,) = trackkit.count(rows, zones=Counter({"it": upright(100)})).events
    assert datetime.fromisoformat(event["clock"]).timestamp() == pytest.approx(
        1_800_000_061.85, abs=0.01
    )
    assert event["time"] == pytest.approx(61.85, abs=0.01)
