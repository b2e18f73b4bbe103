"""Score trackers on MOT17 (Milan et al., 2016)."""

from accuracy import main

if __name__ == "__main__":
    main(["mot17", "mot17-5fps", "mot17-frcnn"], __doc__)
