"""Defaults that the library and the command line share. This imports nothing, for `--help`."""

DEFAULT_FPS = 30.0
TYPICAL_FOV = 45.0  # degrees, vertical
STATURE = 1.7  # metres
RECONNECT_TIMEOUT = 60.0  # seconds of failed attempts before a stream counts as gone
TUNING_TRIALS, TUNING_HOLD_OUT = 100, 0.3
TRAINING_SCENES = 2800
TRAINING_PRESET, TRAINING_HOLD_OUT = "small", 0.1
AUTO_STRIDE = "auto"
AUTO_STRIDE_LAG, MAX_LAG = 1.0, 30.0  # seconds
MAX_OFFSET, CALIBRATION_SECONDS = 20.0, 600.0  # between a rig's clocks; of its footage
