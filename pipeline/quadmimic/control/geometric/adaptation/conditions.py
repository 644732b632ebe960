"""What the estimator's parts are told about the step that has just ended."""

from typing import NamedTuple

from quadmimic.maths import Number


class Conditions(NamedTuple):
    """Each flag is 1 or 0."""

    first: Number  # there was no step before this one
    free: Number  # nothing holds the drone
    clear: Number  # it has not just bumped into something
    aloft: Number  # it cannot be skimming the floor
    learning: Number  # it is free, clear and turning, so that its motion shows its response
    dt: Number  # s
    period: Number  # s: `dt`, but bounded, so that one late call cannot teach too much
