"""Score trackers on MOT20 (Dendorfer et al., 2020)."""

from accuracy import main

if __name__ == "__main__":
    main(["mot20", "mot20-yolov10", "mot20-public"], __doc__)
