"""TrackEval's scores under our names, for the tests and benchmarks that compare with it."""

import numpy as np

RATIOS = {name: name for name in ("HOTA", "DetA", "AssA", "LocA", "MOTA", "MOTP", "IDF1")}
RATIOS |= {"IDP": "IDP", "IDR": "IDR", "Recall": "CLR_Re", "Precision": "CLR_Pr"}
COUNTS = {"IDSW": "IDSW", "FP": "CLR_FP", "FN": "CLR_FN", "Frag": "Frag", "MT": "MT", "ML": "ML"}
QUIET = {"PRINT_CONFIG": False}


def scores_of(sequences) -> dict[str, float]:
    """Pooled over sequences that TrackEval has preprocessed."""
    from trackeval.metrics import CLEAR, HOTA, Identity

    kinds, fields = [HOTA(), CLEAR(dict(QUIET)), Identity(dict(QUIET))], {}
    each = [[kind.eval_sequence(sequence) for kind in kinds] for sequence in sequences]
    for kind, results in zip(kinds, zip(*each, strict=True), strict=True):
        fields |= results[0] if len(each) == 1 else kind.combine_sequences(dict(enumerate(results)))
    ratios = {name: 100 * float(np.mean(fields[field])) for name, field in RATIOS.items()}
    return ratios | {name: int(fields[field]) for name, field in COUNTS.items()}


def gap(ours, theirs: dict[str, float]) -> float:
    """The largest difference in any metric, in points or counts."""
    return max(abs(ours[name] - value) for name, value in theirs.items())


def from_files(truth, results, benchmark: str, names: list[str]) -> dict[str, float]:
    """`truth` is a folder of sequences, and `results` one with NAME.txt for each."""
    dataset = _dataset(truth, results, benchmark, names)
    raw = (dataset.get_raw_seq_data(results.name, name) for name in names)
    return scores_of(dataset.get_preprocessed_seq_data(each, "pedestrian") for each in raw)


def _dataset(truth, results, benchmark: str, names: list[str]):
    from trackeval.datasets import MotChallenge2DBox

    folders = {"GT_FOLDER": str(truth), "TRACKERS_FOLDER": str(results.parent)}
    layout = {"TRACKERS_TO_EVAL": [results.name], "TRACKER_SUB_FOLDER": "", "SKIP_SPLIT_FOL": True}
    chosen = {"BENCHMARK": benchmark, "SEQ_INFO": dict.fromkeys(names)}
    return MotChallenge2DBox(folders | layout | chosen | QUIET)


def prepared(truth, results, rules) -> dict:
    """`Trajectories` through TrackEval's own IoU and its preprocessing for MOTChallenge."""
    from trackeval.datasets import MotChallenge2DBox

    dataset = object.__new__(MotChallenge2DBox)  # its constructor wants files
    dataset.benchmark, dataset.do_preproc = "MOT17", True
    labels = dict.fromkeys(("person_on_vehicle", "static_person", "distractor", "reflection"), 2)
    dataset.class_name_to_class_id = labels | {"pedestrian": 1, "other": 3}
    dataset.valid_class_numbers = [1, 2, 3]
    classes = np.where(np.isin(truth.class_ids, rules.distractors), 2, 3)
    classes[(truth.class_ids == rules.scored_class) | (not rules.distractors)] = 1
    frames = np.union1d(truth.frames, results.frames).tolist()
    real, found = list(truth.slices(frames)), list(results.slices(frames))
    raw = {
        "seq": "",
        "num_timesteps": len(frames),
        "gt_ids": [truth.ids[rows] for rows in real],
        "gt_dets": [truth.xyxy[rows] for rows in real],
        "gt_classes": [classes[rows] for rows in real],
        "gt_extras": [{"zero_marked": truth.scores[rows]} for rows in real],
        "tracker_ids": [results.ids[rows] for rows in found],
        "tracker_dets": [results.xyxy[rows] for rows in found],
        "tracker_classes": [np.ones_like(results.ids[rows]) for rows in found],
        "tracker_confidences": [results.scores[rows] for rows in found],
    }
    raw["similarity_scores"] = [
        dataset._calculate_box_ious(a, b, "x0y0x1y1")
        for a, b in zip(raw["gt_dets"], raw["tracker_dets"], strict=True)
    ]
    return dataset.get_preprocessed_seq_data(raw, "pedestrian")
