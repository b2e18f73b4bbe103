"""How much of the machine this process should use."""

import os

import cv2

from trackkit.core.errors import InputError

# Not OMP_NUM_THREADS: importing Ultralytics sets that to 1 for the whole process.
VARIABLE = "TRACKKIT_CORES"


def usable_cores() -> int:
    """All that the system and any container allow, unless the environment says otherwise."""
    given = os.environ.get(VARIABLE, "")
    if given and not (given.isdecimal() and int(given) > 0):
        raise InputError(f"{VARIABLE} must be a whole number above 0, not {given!r}.")
    return int(given or cv2.getNumberOfCPUs())
