"""How each score is named, explained and ranked for a reader."""

from collections.abc import Callable, Collection
from statistics import median
from typing import NamedTuple

LOWER, HIGHER, NEITHER = -1, 1, 0  # which is better
FLAGS = frozenset({"crashed", "lost", "settled", "not_an_input", "draws"})  # they qualify the scores beside them
SUMMARIES: dict[str, Callable] = {"worst": max, "median": median}  # over the fleet, as prefixes of a measure


class Measure(NamedTuple):
    unit: str = ""
    meaning: str = ""  # for a name that does not explain itself
    better: int = LOWER


MEASURES = {
    "Ts": Measure("s", "settling time, until the error stays small"),
    "Os": Measure("%", "overshoot past the target"),
    "ITSE": Measure("", "mean of time × squared error"),
    "Q": Measure("rpm", "effort, the motors' mean departure from hover"),
    "F1": Measure("", "settling time, overshoot and error as a multiple of DSLPID's at the same rate"),
    "F1_strict": Measure("", "a step's settling time, overshoot and error as a multiple of DSLPID's at 240 Hz"),
    "Total": Measure("", "mean of F1 and of effort as a multiple of DSLPID's"),
    "RMSE": Measure("m", "root-mean-square distance from the target"),
    "MSE": Measure("", "mean squared error", NEITHER),
    "cross_error": Measure("", "largest error on the other axes, in m or rad"),
    "peak_error": Measure("", "largest error, in m or rad"),
    "degradation": Measure("%", "squared departure that noise causes, against the noise's size"),
    "held": Measure("", "share of the random drones that end within 5 cm", HIGHER),
    "recovered": Measure("", "share of the tumbling starts that end within 5 cm", HIGHER),
    "motor_lag": Measure("s", "longest motor time constant that still flies", HIGHER),
    "delay": Measure("s", "longest command delay that still flies", HIGHER),
    "mass_factor": Measure("", "largest multiple of the mass that still flies", HIGHER),
    "largest_safe_step": Measure("", "in m or rad", HIGHER),
    "yaw_RMSE": Measure("rad"),
    "largest_tilt": Measure("°"),
    "hold": Measure("m", "final distance after a move, as a geometric mean over the drones"),
    "tracking": Measure("m", "RMSE on a figure of eight, as a geometric mean over the drones"),
    "peak_speed": Measure(better=NEITHER),
    "balanced": Measure(better=NEITHER),
    "failures": Measure("", "flights that crashed or were lost"),
    "tilt": Measure("°", "largest tilt"),
    "settled_tilt": Measure("°", "largest tilt after the first 4 s"),
    "swing": Measure("°", "largest angle of the load's cable from the vertical"),
    "stray": Measure("m", "largest distance from the target"),
    "drop": Measure("m", "largest loss of height"),
    "naming": Measure("s", "time until the controller's status names a dead rotor, or the rest of the flight"),
    "end": Measure("m", "mean distance from the target over the last 2 s"),
    "error": Measure("m", "mean distance at the end of a move, or RMSE on a path"),
    "height_error": Measure("m", "largest error in height"),
    "idle_thrust": Measure("", "thrust that a landed drone is asked for, over its weight"),
    "tilt_share": Measure("", "largest tilt over its limit"),
    "speed_share": Measure("", "largest speed over its limit"),
    "rate_share": Measure("", "largest body rate over its limit"),
    **dict.fromkeys(("largest_drop", "hover_error", "median_error", "final_height"), Measure("m")),
    **dict.fromkeys(
        ("success", "survived", "survival_single", "survival_double", "survival_triple", "survival_triple_balanced"),
        Measure(better=HIGHER),
    ),
}


def measure(metric: str) -> Measure:
    summary, _, name = metric.partition("_")
    if metric not in MEASURES and summary in SUMMARIES and name in MEASURES:
        its = MEASURES[name]
        return its._replace(meaning=f"{its.meaning or name.replace('_', ' ')}, on the {summary} airframe")
    return MEASURES.get(metric, Measure())


def is_bound(metric: str, among: Collection[str]) -> bool:
    """Whether it is an end of another score's interval."""
    return metric.endswith(("_low", "_high")) and metric.rpartition("_")[0] in among
