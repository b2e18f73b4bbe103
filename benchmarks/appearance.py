"""The adaptive tracker with and without images, and the time that signatures take."""

import argparse
import timeit
from pathlib import Path

import cv2
import numpy as np
from printing import print_header, print_row
from suites import Clip, available

import trackkit
from trackkit.appearance import hsv_signatures
from trackkit.evaluation import Scores
from trackkit.io import Trajectories, open_source

SUITES = ["videos-yolov8", "videos-yolox", "soccer"]


def score(clip: Clip, with_images: bool) -> Scores:
    tracker = trackkit.create_tracker(fps=clip.fps)
    frames = open_source(clip.folder).frames if with_images else [(0, None)] * len(clip.frames)
    results = (
        tracker.update(d, image) for d, (_, image) in zip(clip.detections, frames, strict=True)
    )
    return clip.score(Trajectories.from_tracks(zip(clip.frames, results, strict=True)))


def signature_milliseconds() -> tuple[float, float]:
    """Ours, and a loop of OpenCV histograms, for 50 boxes of 80 x 200 in a 1080p frame."""
    random = np.random.default_rng(0)
    image = cv2.resize(random.integers(0, 255, (54, 96, 3), np.uint8), (1920, 1080))
    corners = random.integers(0, (1840, 880), (50, 2))
    boxes = np.hstack([corners, corners + np.array([80, 200])])

    def opencv() -> None:
        for x1, y1, x2, y2 in boxes:
            crop = cv2.cvtColor(image[y1:y2, x1:x2], cv2.COLOR_BGR2HSV)
            cv2.calcHist([crop], [0, 1, 2], None, [8, 4, 4], [0, 180, 0, 256, 0, 256])

    ours, theirs = (
        min(timeit.repeat(job, number=1, repeat=50))
        for job in (lambda: hsv_signatures(image, boxes), opencv)
    )
    return 1e3 * ours, 1e3 * theirs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the videos and models/ in it")
    print_header("detections", "video", "HOTA", "with images", "IDSW", "with images")
    for suite, clips in available(parser.parse_args().data, SUITES):
        for clip in clips:
            pair = score(clip, False), score(clip, True)
            print_row(suite, clip.name, *(each[m] for m in ("HOTA", "IDSW") for each in pair))
    print("\nSignatures {:.2f} ms, OpenCV's histograms {:.2f} ms".format(*signature_milliseconds()))
