"""A header decides what each column is; without one, a file is MOTChallenge or is refused."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trackkit
from trackkit import InputError
from trackkit.io import read_detections, read_paths, read_tracks
from trackkit.io.cameras import read_point_pairs

FRAMES, IDS = np.repeat(np.arange(1, 31), 4), np.tile([3, 4, 8, 9], 30)
LEFT, TOP = 100.5 * IDS + 2 * FRAMES, 300.25 - 20 * IDS + FRAMES
WIDTH, HEIGHT, CLASSES = 30.0 + IDS, 90.0 - IDS, IDS % 2
XYXY = np.column_stack([LEFT, TOP, LEFT + WIDTH, TOP + HEIGHT])
SCORES, NAMES = 0.5 + IDS / 20, np.array(["car", "vélo"])[CLASSES]
CORNERS, SIZES = XYXY.T, (LEFT, TOP, WIDTH, HEIGHT)
CENTRES = LEFT + WIDTH / 2, TOP + HEIGHT / 2, WIDTH, HEIGHT
BOXES = {
    **dict.fromkeys(
        ["x1 y1 x2 y2", "xmin ymin xmax ymax", "x0 y0 x1 y1", "xtl ytl xbr ybr"], CORNERS
    ),
    **dict.fromkeys(["left top right bottom", "x_min y_min x_max y_max", "l t r b"], CORNERS),
    **dict.fromkeys(["x y w h", "bb_left bb_top bb_width bb_height", "x1 y1 w h"], SIZES),
    **dict.fromkeys(
        ["bbox_x bbox_y bbox_w bbox_h", "Left(px) Top(px) Width(px) Height(px)"], SIZES
    ),
    **dict.fromkeys(
        ["cx cy width height", "x_center y_center w h", "centreX centreY w h"], CENTRES
    ),
}
WHEN = [("frame", FRAMES), ("frame_index", FRAMES - 1), ("Frame No.", FRAMES)]
WHEN += [("time", (FRAMES - 1) / 25), ("timestamp_ms", 40 * (FRAMES - 1))]
WHEN += [("time", [f"2026-03-01T10:00:{k / 25:06.3f}" for k in FRAMES])]
WHEN += [("image", [f"img_{k:04}.jpg" for k in FRAMES])]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    def write(columns, header=True, between=",", encoding="utf-8"):
        cells = [[name] * header + list(map(str, values)) for name, values in columns]
        path = tmp_path_factory.mktemp("table") / "rows.csv"
        path.write_text("\n".join(map(between.join, zip(*cells, strict=True))), encoding)
        return path

    return write


@given(
    st.sampled_from(list(BOXES)),
    st.sampled_from(WHEN),
    st.sampled_from(["id", "track_id", "TrackerID"]),
    st.sampled_from(["score", "conf", "prob", "Confidence"]),
    st.sampled_from([("class", CLASSES), ("cls", CLASSES), ("label", NAMES), ("class", NAMES)]),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.randoms(),
)
def test_any_order_and_spelling(save, box, when, track, score, label, between, encoding, random):
    columns = [
        *zip(box.split(), BOXES[box], strict=True),
        when,
        (track, IDS),
        (score, SCORES),
        label,
    ]
    columns.append(("remark", ["seen by 2 of us"] * len(IDS)))
    random.shuffle(columns)
    index = [("", range(len(IDS)))] * random.randint(0, 1)  # pandas'
    rows = read_tracks(save(index + columns, True, between, encoding))
    np.testing.assert_allclose(rows.xyxy, XYXY)
    found = np.column_stack([rows.frames, rows.ids, rows.class_ids, rows.scores])
    assert found.tolist() == np.column_stack([FRAMES, IDS, CLASSES, SCORES]).tolist()
    assert list(rows.class_names) == ["car", "vélo"] * (label[1] is NAMES)


@pytest.mark.parametrize(
    ("names", "values"),
    [
        ("frame,left,top,w,h,score", [FRAMES, *SIZES, SCORES]),
        ("frame,left,top,w,h,score", [FRAMES, *np.floor(SIZES), SCORES]),
        ("frame,x1,y1,x2,y2,score,class", [FRAMES, *np.floor(CORNERS), SCORES, CLASSES]),
        ("frame,class,x,y,w,h,score", [FRAMES, CLASSES, *SIZES, SCORES]),
        ("id,frame,x,y,w,h,score", [IDS, FRAMES, *SIZES, SCORES]),
        ("x1,y1,x2,y2,score,frame", [*CORNERS, SCORES, FRAMES]),
    ],
)
def test_what_cannot_be_motchallenge_needs_its_columns(save, cli, names, values):
    path = save([("", column) for column in values], header=False)
    with pytest.raises(InputError, match=r"not MOTChallenge text: .*--columns"):
        read_detections(path)
    np.testing.assert_allclose(read_detections(path, names).xyxy, XYXY, atol=1)
    command = "track", "--detections", path, "--fps", 25, "--out", path.with_suffix(".txt")
    assert "4 tracks in 30 frames" in cli(*command, "--columns", names)[2]


def test_every_real_motchallenge_file_is_accepted(data):
    files = [path for kind in ("det/*.txt", "gt/gt.txt") for path in data.glob(f"*/*/{kind}")]
    for path in files:
        rows = (read_tracks if path.name == "gt.txt" else read_detections)(path)
        assert len(rows) == len(path.read_text().split()) and not rows.class_names
    assert len(files) > 100


def test_frames_from_0_can_be_declared_and_unknown_names_are_refused(save):
    path = save([("", column) for column in (FRAMES + 4, IDS, *SIZES)], header=False)
    assert read_tracks(path, "frame_from_0,id,x,y,w,h").frames[0] == 6
    with pytest.raises(InputError, match="Did you mean 'score'"):
        read_tracks(path, "frame,scroe")


def test_a_header_in_another_language_may_stand_over_motchallenges_columns(save):
    names = "Bild", "ID", "Links", "Oben", "Breite", "Höhe"
    rows = read_tracks(save(zip(names, (FRAMES, IDS, *SIZES), strict=True), between=";"))
    np.testing.assert_allclose(rows.xyxy, XYXY)


def test_rows_without_an_id(save, caplog):
    columns = [("frame", FRAMES), *zip("xywh", SIZES, strict=True)]
    with pytest.raises(InputError, match="look like detections"):
        read_tracks(save(columns))
    rows = read_tracks(save([*columns, ("track_id", [k if k > 3 else "" for k in IDS])]))
    assert set(rows.ids) == {4, 8, 9} and "left out 30 rows" in caplog.text


def test_class_names_choose_detections_and_reach_the_csv(save, tmp_path):
    path = save([("frame", FRAMES), *zip("xywh", SIZES, strict=True), ("label", NAMES)])
    trackkit.track(detections=path, fps=25, classes="Vélo", out=tmp_path / "t.csv")
    rows = read_tracks(tmp_path / "t.csv")
    assert len(set(rows.ids)) == 2 and {rows.class_names[k] for k in rows.class_ids} == {"vélo"}


@pytest.mark.parametrize(
    "header",
    ["pixel_x pixel_y ground_x ground_y", "u v X Y", "px py x y", "x(px) y(px) x(m) y(m)"],
)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1), (1, 0, 3, 2), (2, 0, 3, 1)])
def test_point_pairs(save, header, order):
    columns = [(header.split()[k], SIZES[k]) for k in order]
    pixels, ground = read_point_pairs(save([("point", NAMES), *columns]), "")
    assert np.array_equal(np.hstack([pixels, ground]).T, SIZES)


def test_ground_tracks(save):
    paths = read_paths(save([("track_id", IDS), ("frame", FRAMES), ("x", LEFT), ("y", TOP)]))
    assert np.array_equal([paths.frames, paths.ids, *paths.xy.T], [FRAMES, IDS, LEFT, TOP])
