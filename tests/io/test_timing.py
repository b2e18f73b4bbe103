"""A live stream's times, from made-up timestamps and arrivals."""

import numpy as np
import pytest

from trackkit.io.timing import Packet, StreamClock, continuous, read_backlog

TRUE = np.arange(0, 48, 0.1)  # when each frame was taken
IS_STALLED = ((TRUE >= 5) & (TRUE < 18)) | ((TRUE >= 25) & (TRUE < 38))
RESUMED = np.where(IS_STALLED, np.where(TRUE < 20, 18, 38), TRUE)
KEPT = TRUE[~IS_STALLED]


def worst_error(*connections):
    """Each connection is its frames' true times, timestamps and arrivals."""
    clock, errors = StreamClock(), []
    for columns in connections:
        packets = continuous(map(Packet, *columns))
        timed = clock.timed(read_backlog(packets), packets)
        errors += [seconds - packet.data for packet, seconds in timed if seconds is not None]
    assert len(errors) > 0.95 * sum(len(true) for true, _, _ in connections)
    return np.ptp(errors)


CASES = {
    "late frames catch up": (TRUE, TRUE, RESUMED),
    "late frames without timestamps catch up": (TRUE, [None] * len(TRUE), RESUMED),
    "timestamps show a pause": (KEPT, KEPT, KEPT),
    "timestamps leave out a pause": (KEPT, TRUE[: len(KEPT)], KEPT),
    "the last frame before a pause is held back": (KEPT, TRUE[: len(KEPT)], [*KEPT[1:], 48]),
    "it is held back until a read times out": (
        KEPT,
        TRUE[: len(KEPT)],
        KEPT + 10 * (np.diff(KEPT, append=48) > 1),
    ),
    "timestamps restart": (TRUE, TRUE % 7, TRUE),
    "timestamps jump ahead": (TRUE, TRUE + 1000 * (TRUE > 9), TRUE),
    "bursts of 4 s": (TRUE, TRUE, np.ceil(TRUE / 4) * 4),
}


@pytest.mark.parametrize("case", CASES)
def test_times_are_true_when(case):
    assert worst_error(CASES[case]) < 0.11


def test_a_backlog_on_each_reconnection_does_not_add_up():
    spans = [np.arange(start, start + 8, 0.1) for start in range(0, 200, 20)]
    assert worst_error(*((t, t - t[0], np.maximum(t, t[0] + 3)) for t in spans)) < 0.02


@pytest.mark.parametrize("speed", [0.9995, 1.0005])
def test_a_drifting_clock_causes_no_jumps(speed):
    true = np.arange(0, 10000, 0.25)
    packets = map(Packet, true, true * speed, true)
    times = [seconds for _, seconds in StreamClock().timed(read_backlog(packets), packets)]
    np.testing.assert_allclose(np.diff(times), 0.25 * speed)
