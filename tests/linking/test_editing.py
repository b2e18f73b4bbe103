import numpy as np
import pytest

from trackkit import InputError, Trajectories, count
from trackkit.linking.doubts import find_doubts
from trackkit.linking.editing import Editor


def lanes(people, frames=200):
    """Walkers who never meet."""
    numbers, ids = (
        np.arange(1, frames + 1).repeat(people),
        np.tile(np.arange(1, people + 1), frames),
    )
    corners = np.column_stack([5.0 * numbers, 300 * ids])
    return Trajectories(numbers, ids, np.hstack([corners, corners + np.array([40, 100])]))


@pytest.mark.parametrize("seed", range(10))
def test_edits_equal_a_plain_model_and_all_undo(seed):
    random, rows = np.random.default_rng(seed), lanes(4, 12)
    editor, frames = Editor(rows), rows.frames.tolist()
    model = dict(enumerate(rows.ids.tolist()))
    for _ in range(12):
        (a, b), at = random.integers(1, 7, 2).tolist(), int(random.integers(1, 13))
        later = {row: track for row, track in model.items() if frames[row] >= at}
        try:
            match random.integers(8):
                case 0:
                    editor.delete(a)
                    model = {row: track for row, track in model.items() if track != a}
                case 1 | 2:
                    editor.merge(a, b)
                    taken = {frames[row] for row, track in model.items() if track == a}
                    kept = {r: t for r, t in model.items() if t != b or frames[r] not in taken}
                    model = {row: a if track == b else track for row, track in kept.items()}
                case 3 | 4:
                    editor.swap(a, b, at)
                    model |= {row: {a: b, b: a}.get(track, track) for row, track in later.items()}
                case _:
                    new = editor.split(a, at)
                    assert new not in model.values()
                    model |= {row: new for row, track in later.items() if track == a}
        except InputError:
            pass
        assert editor.rows().ids.tolist() == list(model.values())
        assert len({(frames[row], track) for row, track in model.items()}) == len(model)
    while editor.changes:
        editor.undo()
    assert np.array_equal(editor.rows().ids, rows.ids)


@pytest.mark.parametrize("seed", range(5))
def test_planted_errors_head_the_doubts(seed):
    editor, (broken, jumped) = Editor(lanes(6)), np.random.default_rng(seed).integers(30, 170, 2)
    new = editor.split(1, broken)
    editor.swap(3, 5, jumped)
    doubts = find_doubts(editor.rows(), fps=20)
    found = {(doubt.kind, doubt.ids) for doubt in doubts[:3]}
    assert found == {("break", (1, new)), ("jump", (3,)), ("jump", (5,))}
    assert all(min(abs(d.frame - broken), abs(d.frame - jumped)) == 0 for d in doubts[:3])
    assert find_doubts(lanes(6), fps=20) == []


@pytest.mark.parametrize("label", [-1, 0])
def test_a_new_class_is_one_tracks_alone(label):
    editor = Editor(lanes(3).replace(class_ids=np.full(600, label)))
    editor.relabel(2, "cyclist")
    assert [row["id"] for row in count(editor.rows(), classes="cyclist", fps=10).objects] == [2]
    with pytest.raises(InputError, match="give a number"):
        Editor(lanes(3).replace(class_ids=np.full(600, 7))).relabel(2, "cyclist")
