"""Score trackers on PETS09 (Ferryman and Shahrokni, 2009).

With DATA --paper, print the tracklet-linking paper's table instead, checked with motmetrics.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from accuracy import main
from printing import print_header, print_row
from suites import find_sequences

import trackkit
from trackkit.geometry.overlap import iou_matrix
from trackkit.io import read_tracks

PAPER = {  # each sequence's detections, and the score from which they start a tracklet
    "PETS09-S2L1": ("sort_frcnn.txt", 0.5),
    "PETS09-S2L2": ("det.txt", 20),
    "ETH-Sunnyday": ("sort_frcnn.txt", 0.5),
    "ETH-Bahnhof": ("sort_frcnn.txt", 0.5),
}


def motmetrics_mota(truth_file: Path, results_file: Path) -> float:
    import motmetrics

    truth, results = read_tracks(truth_file), read_tracks(results_file)
    truth, events = truth[truth.scores != 0], motmetrics.MOTAccumulator(auto_id=True)
    frames = np.union1d(truth.frames, results.frames)
    for real, found in zip(truth.slices(frames), results.slices(frames), strict=True):
        distances = 1 - iou_matrix(truth.xyxy[real], results.xyxy[found])
        events.update(
            truth.ids[real], results.ids[found], np.where(distances > 0.5, np.nan, distances)
        )
    return 100 * float(motmetrics.metrics.create().compute(events, ["mota"])["mota"].iloc[0])


def paper_table(data: Path) -> None:
    metrics = "Precision", "Recall", "MOTA", "MOTP"
    print_header("sequence", "detections", "images", *metrics, "MOTA by motmetrics")
    for sequence in find_sequences(data, tuple(PAPER)):
        name, min_score = PAPER[sequence.name]
        with tempfile.TemporaryDirectory() as folder:
            out, options = Path(folder, "tracks.txt"), {"min_score": min_score}
            detections = sequence.path / "det" / name
            trackkit.track(
                sequence.path, detections=detections, link=True, tracker_options=options, out=out
            )
            scores = trackkit.evaluate(sequence.path, out)
            check = motmetrics_mota(sequence.ground_truth, out)
        print_row(
            sequence.name,
            name,
            "yes" if sequence.frames else "no",
            *(scores[m] for m in metrics),
            check,
        )


if __name__ == "__main__":
    if sys.argv[2:] == ["--paper"]:
        paper_table(Path(sys.argv[1]))
    else:
        main(["pets", "pets-acf"], __doc__)
