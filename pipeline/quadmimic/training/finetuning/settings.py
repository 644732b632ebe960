"""The `[finetune]` section of a recipe."""

from dataclasses import dataclass

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option
from quadmimic.simulation.randomisation import Envelope
from quadmimic.training.finetuning.ranges import (
    ConditionRanges,
    PathRanges,
    RateLoopRanges,
    StartRanges,
    StepRanges,
    Weighting,
)

DEFAULT_UPDATES, MAX_UPDATES = 800, 10**7
EXTRA_FEATURES = ("last_command", "target_acceleration")


@dataclass(frozen=True)
class Objective(Settings):
    """Weights of the terms. Errors are measured as shares of the step that caused them."""

    error: float = option(1.0, "time-weighted squared error, as in ITSE")
    settling: float = option(0.3, "time-weighted absolute error, which removes the last millimetres")
    overshoot: float = option(1.0, "going past a step's target")
    effort: float = option(0.2, "distance of the commands from hover, as in Q")
    smoothness: float = option(0.3, "change of the commands from step to step")
    rocking: float = option(0.025, "rolling and pitching in a hover")
    stirring: float = option(1.5, "turning at all before anything has disturbed the drone or moved its target")
    swaying: float = option(25.0, "leaning further in a hover than the wind needs, even for a moment")
    swinging: float = option(3.0, "the swing of a slung load")
    tilt: float = option(0.5, "leaning past 60°")
    sinking: float = option(0.8, "dropping below both the start and the target")
    speeding: float = option(0.6, "nearing a far target faster than the drone can see or stop")
    memory: float = option(0.5, "an LSTM's memory not fading by itself")
    axes: tuple[float, float, float, float] = option((1.2, 1.2, 5.0, 26.0), "of x, y, z and yaw, in the first three")
    heading: float = option(0.3, "of yaw's error beside the position's, where yaw did not step", 0, 1)


@dataclass(frozen=True)
class Tasks(Settings):
    steps: float = option(0.42, "share of flights that take steps of every size")
    paths: float = option(0.33, "share that follow smooth, fast paths")
    upsets: float = option(0.07, "share that start tumbling at any attitude")
    hovers: float = option(0.14, "share that hover")
    velocities: float = option(0.04, "share that are given a velocity and no position")
    path_acceleration: float = option(16.0, "m/s², about the most that a path asks for", 0, 100)
    rough_targets: float = option(0.45, "share of hovers whose target is noisy, or moves and is held at 10 Hz", 0, 1)
    pinned: float = option(0.12, "share of steps that start on the ground or in a hand", 0, 1)
    uneven_calls: float = option(0.1, "share whose controller is called at a rate that is no multiple of its own", 0, 1)
    other_rates: float = option(0.3, "share at any rate from 25 Hz, for a controller that has none of its own", 0, 1)
    other_airframes: float = option(0.0, "share on a random airframe; any above 0 makes a model for all", 0, 1)
    layout_only: float = option(0.3, "share of those whose controller is told only the layout", 0, 1)
    randomised: float = option(0.85, "share whose drone is drawn from the envelope; all below are of these", 0, 1)
    undisturbed: float = option(
        0.2, "share of steps and hovers with no wind or noise, and the stated mass and motors", 0, 1
    )
    long_delays: float = option(0.25, "share whose commands are up to 45 ms late", 0, 1)
    longest_delays: float = option(0.06, "share whose commands are up to 80 ms late", 0, 1)
    draggy: float = option(0.35, "share with another drag than the simulator's", 0, 1)
    unbalanced: float = option(0.25, "share whose centre of mass is off centre", 0, 1)
    drifting: float = option(0.22, "share whose estimate of the state drifts", 0, 1)
    vibrating: float = option(0.12, "share with a noisy gyro", 0, 1)
    offset_sensors: float = option(0.15, "share whose position is measured away from the centre of mass", 0, 1)
    freezing: float = option(0.06, "share whose state freezes now and then", 0, 1)
    slow_positions: float = option(0.1, "share whose position is refreshed at a lower rate", 0, 1)
    swinging: float = option(0.06, "share with a swinging load", 0, 1)
    released: float = option(0.06, "share with a tether that is cut, or a payload that drops", 0, 1)
    weak_rotors: float = option(0.05, "share with a rotor that weakens in flight", 0, 1)

    def check(self) -> None:
        if self.steps + self.paths + self.upsets + self.hovers + self.velocities == 0:
            raise QuadmimicError("One of steps, paths, upsets, hovers and velocities must be above 0.")


@dataclass(frozen=True)
class Finetuning(Settings):
    seed: int = option(0, "of the flights", high=2**31 - 1)
    updates: int = option(
        0, f"gradient steps; 0 is as many as fit the minutes, or else {DEFAULT_UPDATES}", 0, MAX_UPDATES
    )
    gain_updates: int = option(0, "the same where there are only gains to learn", 0, MAX_UPDATES)
    minutes: float = option(0.0, "in which to finish; 0 is no limit", 0, 1e5)
    batch: int = option(64, "drones that fly at once", 4, 4096)
    segment: float = option(1.5, "s of flight behind each gradient; the state carries on", 0.1, 10)
    learning_rate: float = option(0.0025, "at its peak", 1e-7, 1)
    ramp: float = option(0.1, "share of the updates over which tasks and envelope widen", 0, 1)
    mount: bool = option(True, "put an imitation's layers on top of the geometric law; false trains it as it is")
    add_network: bool = option(False, "put a new network on top of the geometric controller")
    # Not last_command: a network that hears itself may be stable only in flight, and a replay of its log diverges.
    widen: tuple[str, ...] = option(
        ("target_acceleration",), "features to add to an imitation that is not mounted", choices=EXTRA_FEATURES
    )
    from_scratch: bool = option(False, "keep the model's shape and draw new weights")
    objective: Objective = option(Objective(), "")
    tasks: Tasks = option(Tasks(), "")
    envelope: Envelope = option(Envelope(inertia=0.25, near_stated_lag=0.5), "")
    steps: StepRanges = option(StepRanges(), "")
    paths: PathRanges = option(PathRanges(), "")
    starts: StartRanges = option(StartRanges(), "")
    conditions: ConditionRanges = option(ConditionRanges(), "")
    rate_loops: RateLoopRanges = option(RateLoopRanges(), "")
    weighting: Weighting = option(Weighting(), "")

    def budget(self, updates: int) -> int:
        """What `updates` or `gain_updates` comes to."""
        return updates or (MAX_UPDATES if self.minutes else DEFAULT_UPDATES)
