import csv
import json

import numpy as np
import pytest
from scenes import box

import trackkit
from trackkit import InputError, create_tracker
from trackkit.io import (
    SequenceFolder,
    TrackWriter,
    read_detections,
    read_paths,
    read_tracks,
    read_warps,
)

CLEAN = "1,7,10.5,20,30,40,0.9,-1,-1,-1\n2,7,12.5,20,30,40,0.8,-1,-1,-1\n"
HEADER = "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n"
SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "spaces": CLEAN.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", " , "),
    "tabs": CLEAN.replace(",", "\t"),
    "excel": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n,,,,\n"),
    "header": HEADER + CLEAN,
    "title": "Run 3 of 2024,,,\n\n" + HEADER.upper() + CLEAN,
    "comments": "# made by 1 2 3 4 5 6\n" + CLEAN + "# end\n",
    "float frames": CLEAN.replace(",7,", ".0,7.0,"),
    "exponents": CLEAN.replace("10.5", "1.05e+01"),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "seven columns": CLEAN.replace(",-1", ""),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "unsorted": "".join(reversed(CLEAN.splitlines(True))),
}


@pytest.fixture
def file(tmp_path):
    def write(text, name="boxes.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("read", [read_detections, read_tracks])
@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(read, form, file):
    rows = read(file(SAVED_AS[form]))
    assert rows.frames.tolist() == [1, 2]
    assert rows.xyxy.tolist() == [[10.5, 20, 40.5, 60], [12.5, 20, 42.5, 60]]
    assert rows.scores.tolist() == [0.9, 0.8]


def test_short_and_empty_files(file):
    assert read_detections(file("1,-1,1,2,3,4\n")).scores.tolist() == [1]
    assert len(read_tracks(file(""))) == len(read_tracks(file(HEADER))) == 0


def test_world_coordinates_are_never_a_class(file):
    assert read_detections(file("1,-1,1,2,3,4,0.9,3,4,0\n")).class_ids.tolist() == [0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("3,7,abc,20,30,40,0.9,-1,-1,-1", "column 3 is 'abc'"),
        ("3,7,,20,30,40,0.9,-1,-1,-1", "column 3 is ''"),
        ("3,7,10,20", "column 5 is ''"),
        ("3,7,1,000,20,30,40,0.9,-1,-1,-1", "11 columns"),
        ("-2,7,10,20,30,40,0.9,-1,-1,-1", "frames count from 0 or"),
        ("1.5,7,10,20,30,40,0.9,-1,-1,-1", "whole number"),
        ("1e12,7,10,20,30,40,0.9,-1,-1,-1", "past the limit"),
        ("2,7,10,20,30,40,0.9,-1,-1,-1", "twice"),
        ("3,7,nan,20,30,40,0.9,-1,-1,-1", "not finite"),
    ],
)
def test_a_bad_row_names_the_file_and_line(row, cause, file):
    with pytest.raises(InputError, match=rf"boxes\.txt, line 5: .*{cause}"):
        read_tracks(file(f"{HEADER}{CLEAN}\n{row}\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,7,oops,20,30,40,0.9\n2,7,10,20,30,40,0.9", "line 1: column 3"),
        ("1,7,n/a,n/a,n/a,n/a,0.9\n2,7,10,20,30,40,0.9", "line 1: column 3"),
        ("1,7,10,20,30,40,#N/A\n", "line 1: column 7"),
        ('{"frame": 1, "id": 1, "left": 2, "top": 3}\n', "line 1: 4 columns"),
        ("1,2,3,4\n", "line 1: 4 columns"),
        ("Dear reader,\nthese are not boxes.\n", "line 1: expected rows"),
        ("id,left,top,width,height\n1,5,5,9,9\n", "does not name a frame"),
        ("frame,x,y,w,h,x\n1,5,5,9,9,1\n", "two columns are called 'x'"),
        ("frame,cx,cy,w,h\n1,0.5,0.5,0.1,0.2\n", "fractions of the image"),
        ("time,x,y,w,h\n0,5,5,9,9\n40,5,5,9,9\n", "seconds or milliseconds"),
        ("\0\0\0\1\0", "not a text file"),
    ],
)
def test_files_that_are_something_else(text, cause, file):
    with pytest.raises(InputError, match=cause):
        read_detections(file(text))


def test_warps_lead_into_the_next_frame(file):
    warps = read_warps(file("0\t1\t0\t0\t0\t1\t0\t\n1\t1\t0\t5\t0\t1\t-2\t\n"))
    assert warps[2].tolist() == [[1, 0, 5], [0, 1, -2]]


def test_seqinfo_in_any_case(file, tmp_path):
    file("\ufeff[sequence]\r\n FrameRate = 12,5\r\nSEQLENGTH=40\r\nname=100%\r\n", "SeqInfo.INI")
    sequence = SequenceFolder.find(tmp_path)
    assert (sequence.name, sequence.fps, sequence.length) == ("100%", 12.5, 40)
    file("[Sequence]\nframeRate=fast\n", "SeqInfo.INI")
    with pytest.raises(InputError, match="frameRate must be a number"):
        SequenceFolder.find(tmp_path)


def test_classes_travel_in_csv_and_json_lines_only(tmp_path):
    tracks = create_tracker().update([box(5, label=2)])
    for suffix in ("txt", "CSV", "jsonl"):
        with TrackWriter(tmp_path / f"out.{suffix}") as writer:
            writer.write(1, tracks)
    assert (tmp_path / "out.txt").read_text() == "1,1,5.00,0.00,40.00,100.00,0.9,-1,-1,-1\n"
    (row,) = csv.DictReader((tmp_path / "out.CSV").read_text().splitlines())
    assert {k: float(v) for k, v in row.items()} == json.loads((tmp_path / "out.jsonl").read_text())
    assert row["class_id"] == "2"
    np.testing.assert_allclose(read_tracks(tmp_path / "out.CSV").xyxy, tracks.xyxy)


@pytest.mark.parametrize("read", [read_detections, read_tracks])
@pytest.mark.parametrize("people", [1, 5])
def test_corners_without_a_header_are_refused(file, read, people):
    rows = [
        (f, k, 300 * k + 3 * f, 50, 300 * k + 3 * f + 40, 150, 1)
        for f in range(1, 9)
        for k in range(people)
    ]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    with pytest.raises(InputError, match="look like right and bottom edges"):
        read(file(text))
    assert len(read(file("frame,id,left,top,width,height,score\n" + text))) == len(rows)


@pytest.mark.parametrize(
    "heading",
    [
        "Frame,Id,Left,Top,Width (px),Height (px),Score,Class Id,Note\n",
        "frame,id,left,top,width,height,score,class_id,note\n,,px,px,px,px,,,\n",
    ],
)
def test_classes_survive_a_spreadsheets_header_and_notes(file, heading):
    assert read_detections(
        file(heading + "1,-1,100,200,30,40,0.9,2,checked\n")
    ).class_ids.tolist() == [2]


def test_json_lines_read_back_as_the_csv_does(tmp_path):
    rows = [(k, [[10.25 * k, 20, 10.25 * k + 40, 120, 0.9, 2]]) for k in range(1, 6)]
    tracker = trackkit.create_tracker()
    whole = trackkit.Trajectories.from_tracks((k, tracker.update(boxes)) for k, boxes in rows)
    for name in ("t.csv", "t.jsonl"):
        whole.save(tmp_path / name)
    table, lines = read_tracks(tmp_path / "t.csv"), read_tracks(tmp_path / "t.jsonl")
    assert lines.class_ids.tolist() == [2] * 5 and np.array_equal(lines.xyxy, table.xyxy)


@pytest.mark.parametrize("line", ['{"frame": 2, "id": 1, "le', "[1, 2]", '{"frame": 2}', "7"])
def test_a_broken_json_line_is_named(tmp_path, line):
    good = '{"frame": 1, "id": 1, "left": 0, "top": 0, "width": 4, "height": 9}'
    (tmp_path / "t.jsonl").write_text(f"{good}\n\n{line}\n")
    with pytest.raises(InputError, match="line 3: "):
        read_tracks(tmp_path / "t.jsonl")


@pytest.mark.parametrize("above", ["", "# by the door\n", "```json\n"])
def test_json_lines_with_a_comment_and_a_nested_id(tmp_path, above):
    row = '{"frame": 1, "id": 5, "box": {"x1": 0, "y1": 0, "x2": 4, "y2": 9}, "class": {"id": 2}}'
    (tmp_path / "t.jsonl").write_text(f"{above}{row}\n")
    rows = read_tracks(tmp_path / "t.jsonl")
    assert (rows.ids.tolist(), rows.class_ids.tolist(), rows.xyxy[0, 3]) == ([5], [2], 9)


@pytest.mark.parametrize("note", ["by the door", "", "?", '"one, two"', "Seen. Sure", "12"])
@pytest.mark.parametrize(("between", "point"), [(",", "."), ("\t", "."), (";", ","), ("\t", ",")])
def test_a_column_of_notes_is_passed_over(file, note, between, point):
    rows = [
        ["frame", "id", "left", "top", "width", "height", "score", "Note"],
        ["frames", "no", "px", "px", "px", "px", "", ""],
        *(
            [k, "-1", f"100{point}5", "200", "30", "40", "1", text]
            for k, text in (("1", note), ("2", "ok"))
        ),
    ]
    found = read_detections(file("\n".join(map(between.join, rows))))
    assert found.xyxy.tolist() == [[100.5, 200, 130.5, 240]] * 2


def test_ground_positions_go_by_the_headers_names_and_units(file):
    assert read_paths(file("frame,id,y,x\nframes,no,m,m\n1,1,2,3\n")).xy.tolist() == [[3, 2]]
    for heading in ("frame,id,x (cm),y (cm)", "frame,id,x_cm,y_cm", "frame,id,x,y\n,,cm,cm"):
        with pytest.raises(InputError, match="the header says cm"):
            read_paths(file(f"{heading}\n1,1,200,300\n"))


def test_json_keys_are_read_by_name(file):
    row = '{"frame": 1, "height": 9, "id": 3, "label": "a b", "left": 1, "top": 2, "width": 4}'
    assert read_tracks(file(row)).xyxy.tolist() == [[1, 2, 5, 11]]
    row = '{"frame": 1, "id": 3, "box": {"y": 1, "x": 2, "w": 4, "h": 9}}'
    assert read_tracks(file(row)).xyxy.tolist() == [[2, 1, 6, 10]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("rows", [0, 1, 2, 3000, 3001])
def test_encodings(tmp_path, encoding, rows):
    text = "frame,x,y,w,h,label\n" + "1,10,20,30,400,car\n" * rows + "2,10,20,30,40,vélo\n"
    (tmp_path / "d.csv").write_text(text, encoding)
    assert read_detections(tmp_path / "d.csv").class_names[-1] == "vélo"


@pytest.mark.parametrize("number", ["1,606.5", "1.606,5", "1 606,5", "1'606.5", "\uff11606.5"])
def test_thousands_where_there_is_no_doubt(file, number):
    assert read_detections(file(f"```\n1;-1;{number};2;30;40\n```\n")).xyxy[0, 0] == 1606.5
    with pytest.raises(InputError, match=r"line 2: .* may mark thousands"):
        read_detections(file("1;-1;606,5;2;30;40\n2;-1;1.606;2;30;40\n"))
