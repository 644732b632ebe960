"""A log as it was recorded, with a clock for each signal, and as we use it, with one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from quadmimic.physics.layouts import Layout
from quadmimic.physics.pwm import FULL_PWM
from quadmimic.physics.rotations import flip, flip_attitude

Say = Callable[[str], object]  # receives a sentence on each thing that was done to a log
MIN_ROWS = 10


class Series(NamedTuple):
    time: np.ndarray  # [rows], s
    values: np.ndarray  # [channels, rows]


class Drive(NamedTuple):
    """What a log's motor values are: rotor speeds, or throttles that run from `low` to `high`."""

    unit: str
    low: float = 0.0
    high: float = math.inf
    measured: bool = False  # by tachometers, so they are not commands

    @property
    def is_throttle(self) -> bool:
        return self.high < math.inf

    def shown(self, value: float) -> str:
        """A throttle from 0 to 1, or a speed, as the log has it."""
        logged = self.low + value * (self.high - self.low) if self.is_throttle else value
        return f"{logged:,.{0 if self.high > 100 else 3}f} {self.unit}"


RPM_COMMANDS, MEASURED_RPM = Drive("rpm"), Drive("rpm", measured=True)
PWM, MICROSECONDS, FRACTION = Drive("PWM", 0, FULL_PWM), Drive("µs", 1000, 2000), Drive("throttle", 0, 1)


def pulse_range(parameters: Mapping[str, float], prefixes: Sequence[str]) -> Drive:
    """From the first of the parameters `prefix`_MIN and _MAX that are set."""
    for prefix in prefixes:
        low, high = (parameters.get(f"{prefix}_{end}", 0.0) for end in ("MIN", "MAX"))
        if 0 < low < high:
            return MICROSECONDS._replace(low=low, high=high)
    return MICROSECONDS


class Origin(NamedTuple):
    """What a log's format and the autopilot's parameters say of it."""

    format: str
    is_native: bool = False  # written by an autopilot, so no column map applies
    units_known: bool = True  # a user's map may have them wrong
    layout: Layout | None = None
    layout_is_guessed: bool = False  # it is the autopilot's usual one for such a drone
    thrust_curve: tuple[float, float, float] | None = None  # as the autopilot was told it
    faster_motors: str = "Log them faster."  # how to get motors at a higher rate

    def check(self, keys: str) -> str:
        """What to do about signals that contradict each other, which in a CSV these keys of its map would explain."""
        if self.is_native:
            return "A sensor or the estimator was at fault in this flight, so give another log."
        return f"Check {keys} in the column map."


@dataclass(frozen=True)
class Recording:
    """Signals by the names of `Log`'s arrays, in SI units with z up. The motors are still in their `drive`'s unit."""

    name: str
    origin: Origin
    signals: dict[str, Series]
    drive: Drive
    sources: Mapping[str, str] = field(default_factory=dict)  # where each signal that is absent should have been
    resets: Sequence[tuple[float, float]] = ()  # the times between which its estimator says that it jumped


def z_up(signals: dict[str, Series]) -> dict[str, Series]:
    """Turn, in place, from north-east-down and forward-right-down."""
    for name, (_, values) in signals.items():
        if name == "target_yaw":
            values *= -1
        elif name == "quaternion":
            values[:] = flip_attitude(tuple(values))
        elif name not in ("motors", "rotor_speeds", "battery"):
            values[:] = flip(tuple(values))
    return signals


@dataclass(frozen=True)
class Log:
    """Arrays of `[channels, rows]`, or None where the log has none. A row's command and target go with its state."""

    name: str
    drive: Drive
    origin: Origin
    time: np.ndarray  # [rows], s from the start of the log
    motors: np.ndarray  # rpm, or throttles from 0 to 1
    body_rates: np.ndarray  # rad/s
    quaternion: np.ndarray | None = None
    position: np.ndarray | None = None  # m, world
    velocity: np.ndarray | None = None  # m/s, world
    specific_force: np.ndarray | None = None  # m/s², body, by an accelerometer
    battery: np.ndarray | None = None  # V
    rotor_speeds: np.ndarray | None = None  # rpm, measured beside the commands
    target_position: np.ndarray | None = None  # NaN while there is none
    target_yaw: np.ndarray | None = None
    target_velocity: np.ndarray | None = None

    @cached_property
    def period(self) -> float:
        return period_of(self.time)

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> Log:
        arrays: dict[str, Any] = {name: change(x) for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, **arrays)

    def cut(self, rows: slice) -> Log:
        return self.mapped(lambda values: values[..., rows])

    def rows_in(self, seconds: float) -> int:
        return max(1, round(seconds / self.period))

    def smoothed(self, values: np.ndarray, seconds: float) -> np.ndarray:
        """The mean around each row."""
        return ndimage.uniform_filter1d(values, self.rows_in(seconds) | 1, mode="nearest")

    def block_means(self, values: np.ndarray, seconds: float) -> np.ndarray:
        width = self.rows_in(seconds)
        whole = values[..., : values.shape[-1] // width * width]
        return whole.reshape(*values.shape[:-1], -1, width).mean(axis=-1)


def period_of(time: np.ndarray) -> float:
    """The usual step: the mean of those near the median, as clocks that tick in milliseconds round it."""
    steps = np.diff(time)
    middle = np.quantile(steps, 0.5, method="lower")
    return float(steps[np.abs(steps - middle) <= 0.45 * middle].mean())


def runs(mask: np.ndarray, least: int = 1) -> list[slice]:
    """The runs of at least `least` true rows."""
    starts, stops = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).T
    long = stops - starts >= least
    return list(map(slice, starts[long], stops[long], strict=True))


def lasting(mask: np.ndarray, least: int) -> np.ndarray:
    """`mask` without its runs of under `least` rows."""
    kept = np.zeros_like(mask)
    for rows in runs(mask, least):
        kept[rows] = True
    return kept


def interpolated(times: np.ndarray, series: Series) -> np.ndarray:
    result = np.empty((len(series.values), len(times)), series.values.dtype)
    for channel, values in enumerate(series.values):
        result[channel] = np.interp(times, series.time, values)
    return result


def means_over(starts: np.ndarray, width: float, series: Series) -> np.ndarray:
    """The means from each of `starts` for `width` seconds, of values that each hold until the next."""
    edges = np.append(series.time, series.time[-1] + period_of(series.time))
    starts = np.clip(starts, edges[0], edges[-2])
    stops = np.minimum(starts + width, edges[-1])
    result = np.empty((len(series.values), len(starts)), series.values.dtype)
    for channel, values in enumerate(series.values):
        total = np.append(0.0, np.cumsum(values * np.diff(edges)))
        result[channel] = (np.interp(stops, edges, total) - np.interp(starts, edges, total)) / (stops - starts)
    return result
