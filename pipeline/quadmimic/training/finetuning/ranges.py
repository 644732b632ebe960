"""The ranges that fine-tuning draws its flights from, and how it weighs them. A pair is a least and a most."""

from dataclasses import dataclass, fields

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option

Range = tuple[float, float]
POSITIVE = 1e-6  # the least of a setting that is divided by, or drawn on a log scale


@dataclass(frozen=True)
class Ranges(Settings):
    def check(self) -> None:
        for field in fields(self):
            if field.type == Range and (pair := getattr(self, field.name))[0] > pair[1]:
                raise QuadmimicError(f"{field.name} must give its least value first, not {list(pair)}.")


@dataclass(frozen=True)
class StepRanges(Ranges):
    size: Range = option((0.07, 0.5), "m or rad, on a log scale", POSITIVE, 100)
    far: float = option(0.13, "share of steps that are longer than that", 0, 1)
    far_size: float = option(20.5, "m, the longest of those", POSITIVE, 1000)
    axes: tuple[float, float, float, float] = option(
        (0.35, 0.2, 0.2, 0.25), "shares that are level, vertical, in yaw, and on every axis", POSITIVE, 1
    )
    interval: float = option(1.7, "s between steps, on average", POSITIVE, 100)
    greatest_chance: float = option(0.75, "of a step at the start of a segment", 0, 1)
    arrival: float = option(0.3, "m from the target within which the next step may come", 0, 100)
    velocity: tuple[float, float, float] = option((1.5, 1.5, 0.4), "m/s at most, where only a velocity is given", 0, 50)
    reversals: float = option(0.5, "share of new velocities that reverse the last", 0, 1)


@dataclass(frozen=True)
class PathRanges(Ranges):
    frequency: Range = option((0.1, 1.3), "Hz of each sinusoid, on a log scale", POSITIVE, 10)
    pace: Range = option((0.1, 1.0), "share of the acceleration that the drone can follow", 0, 1)
    pace_exponent: float = option(0.7, "on that share; below 1 favours fast paths", POSITIVE, 10)
    hampered_pace: float = option(0.3, "factor on it with a load, a weak rotor or a state that freezes", 0, 1)
    thrust: float = option(0.85, "share of the spare thrust that a path may ask for", 0, 1)
    torque: float = option(0.12, "share of the authority in tilt that each sinusoid may ask for", 0, 1)
    least_acceleration: float = option(2.5, "m/s² that a drone can follow however little its authority in tilt", 0, 100)
    per_authority: float = option(0.1, "m/s² more for each rad/s² of that authority", 0, 100)
    lag_speed: float = option(1.5, "m/s: a drone can follow at most this over its lag", 0, 100)
    extra_lag: float = option(0.06, "s added to the lag there", 0, 1)
    vertical: float = option(0.22, "vertical acceleration over level", 0, 1)
    gentle: float = option(1.0, "m/s² up to which a path is gentle, as a held target's is", 0, 100)
    speed: Range = option((0.4, 2.0), "m/s of each sinusoid at most, on a gentle path and on another", 0, 50)
    yawing: float = option(0.4, "share of fast paths that also swing the heading", 0, 1)
    yaw_torque: float = option(0.2, "share of the authority in yaw that this may ask for", 0, 1)
    yaw_acceleration: float = option(8.0, "rad/s² that it may ask for", 0, 100)
    spinning_hovers: float = option(0.2, "share of hovers that yaw steadily", 0, 1)
    spinning_paths: float = option(0.06, "share of paths that do", 0, 1)
    spin: float = option(7.0, "rad/s of that yaw at most", 0, 50)
    spin_halved: float = option(3.0, "m/s² of path at which that is halved", POSITIVE, 100)
    derivatives: tuple[float, float, float] = option(
        (0.5, 0.25, 0.25), "shares given up to velocity, acceleration and jerk", POSITIVE, 1
    )
    noisy: float = option(0.6, "share of rough targets that are noisy; the rest are held", 0, 1)
    target_noise: Range = option((0.0003, 0.0025), "m, on a noisy target", 0, 1)
    setpoint_period: float = option(0.1, "s for which a held target stays", POSITIVE, 10)
    held_with_velocity: float = option(0.5, "share of held targets that come with a velocity", 0, 1)


@dataclass(frozen=True)
class StartRanges(Ranges):
    restarts: float = option(0.17, "share of flights that end after each segment", 0, 1)
    astray: float = option(6.0, "m that a drone may lose in one segment before its flight ends", 0, 1000)
    upset_speed: float = option(3.5, "m/s at most, of a tumbling start", 0, 50)
    upset_spin: float = option(6.0, "rad/s, likewise", 0, 50)
    joined: float = option(0.8, "share of paths that are joined at their own speed", 0, 1)
    displaced: float = option(0.5, "share of hovers that start off their target", 0, 1)
    displacement: float = option(0.06, "m on each axis at most", 0, 10)
    from_ground: float = option(0.5, "share of pinned starts with the rotors stopped; the rest are in a hand", 0, 1)
    spin_up: float = option(1.2, "motor lags for which the ground holds the drone", 0, 100)
    in_hand: Range = option((0.2, 2.0), "s for which a hand holds it", 0, 100)


@dataclass(frozen=True)
class ConditionRanges(Ranges):
    common_rates: tuple[int, ...] = option((120, 100, 100, 50, 48, 48), "Hz that users often run at", 25, 125)
    at_common_rates: float = option(0.5, "share of other rates that are one of those", 0, 1)
    uneven_calls: Range = option((1.0, 2.8), "calls in each period, where they are uneven; on a log scale", 1, 10)
    long_delay: float = option(0.045, "s by which long delays make commands late", 0, 0.2)
    longest_delay: Range = option((0.045, 0.08), "s, likewise for the longest delays", 0, 0.2)
    heaviest: float = option(0.77, "share of its greatest thrust that a drone's weight may be", 0.1, 0.99)
    extra_drag: Range = option((-0.1, 0.45), "1/s", -10, 10)
    imbalance: float = option(0.09, "share of the arm by which the centre of mass is off centre at most", 0, 0.5)
    clean: float = option(0.15, "share of drones with almost no sensor noise", 0, 1)
    least_noise: float = option(0.03, "factor on the noise of those; with none, an unstable hover stays perfect", 0, 1)
    drifting_noise: Range = option((1.0, 2.5), "factor on the noise of an estimate that drifts", 0, 100)
    drift: tuple[float, float, float] = option((0.005, 0.015, 0.04), "m, rad and m/s RMS of that drift", 0, 10)
    drift_frequency: Range = option((0.1, 1.3), "Hz, on a log scale", POSITIVE, 100)
    biased: float = option(0.3, "share of drifting estimates whose velocity has a bias, as without a GPS", 0, 1)
    velocity_bias: float = option(0.2, "m/s on each axis, at most", 0, 10)
    gyro_noise: Range = option((0.05, 0.25), "rad/s, on a drone that vibrates", 0, 10)
    sensor_offset: float = option(0.1, "m from the centre of mass at most, or half an arm if that is less", 0, 1)
    straight_offsets: float = option(0.5, "share of those offsets that are straight up or down", 0, 1)
    arm_authority: float = option(30.0, "m/s²: a random airframe's arm is this over its tilt authority", 0, 1000)
    freeze: Range = option((0.1, 0.5), "s for which a state stays frozen", 0, 10)
    freeze_chance: float = option(0.4, "of a freeze in each segment, on a drone whose state freezes", 0, 1)
    partly_frozen: float = option(0.35, "share of freezes in which attitude and rates stay fresh", 0, 1)
    position_rate: Range = option((10.0, 50.0), "Hz of slow positions, on a log scale", 1, 1000)
    slow_velocity: float = option(0.5, "share of slow positions whose velocity is as slow", 0, 1)
    load_share: Range = option((0.08, 0.3), "a slung load's share of the whole mass", 0, 1)
    cable: Range = option((0.4, 1.5), "m, its cable's length", 0.1, 100)
    swing: float = option(0.35, "rad, its first swing along x and along y, at most", 0, 1)
    pull: Range = option((0.1, 0.45), "force of a tether or a payload, over the weight", 0, 10)
    pull_thrust: float = option(0.6, "share of the spare thrust that this force may take", 0, 1)
    pull_angle: Range = option((0.0, 1.2), "rad between this force and straight down", 0, 3.2)
    weak_strength: Range = option((0.5, 0.9), "share of its thrust that a weakened rotor keeps", 0, 1)
    weak_margin: float = option(1.3, "thrust over weight that a drone keeps with that rotor", 1, 100)
    event_time: Range = option((0.5, 5.0), "s into a flight at which a force vanishes or a rotor weakens", 0, 100)


@dataclass(frozen=True)
class RateLoopRanges(Ranges):
    detuning: Range = option((0.55, 1.7), "factor on the gain that suits the airframe, on a log scale", POSITIVE, 100)
    gain: Range = option((6.0, 40.0), "1/s, within which that gain stays", POSITIVE, 1000)
    stiff: float = option(0.45, "share of loops that are as stiff as some firmware's", 0, 1)
    stiff_gain: Range = option((30.0, 250.0), "1/s, on a log scale", POSITIVE, 1000)
    unlimited: float = option(0.2, "share that are a simulator's plain P loop, which saturates the rotors", 0, 1)
    unlimited_gain: Range = option((80.0, 250.0), "1/s", POSITIVE, 1000)
    unlimited_delay: Range = option((0.0, 0.3), "of such a loop, over its time constant", 0, 1)
    yaw_gain: Range = option((0.2, 1.0), "over the gain in roll and pitch", 0, 10)
    integral: float = option(0.65, "share with an integral term", 0, 1)
    integral_rate: Range = option((0.3, 3.0), "1/s", 0, 100)
    derivative: float = option(0.55, "share with a derivative term", 0, 1)
    derivative_time: Range = option((0.0, 0.022), "s", 0, 1)
    autopilots: float = option(0.35, "share of the drones with a lag that have PX4's or ArduCopter's loop", 0, 1)
    arducopter: float = option(0.5, "share of those that have ArduCopter's", 0, 1)
    tilt_slew: Range = option((12.0, 38.0), "rad/s², ArduCopter's limit on the commanded rates", POSITIVE, 1e5)
    yaw_slew: Range = option((2.5, 8.0), "rad/s², likewise", POSITIVE, 1e5)
    command_lag: Range = option((0.008, 0.04), "s, of its filter on the commanded rates", 0, 1)
    attitude_gain: Range = option((4.0, 8.0), "1/s, towards the attitude that the commanded rates add up to", 0, 100)
    angle_boost: float = option(0.3, "chance that it divides the thrust by the cosine of the tilt", 0, 1)
    yaw_lag: Range = option((0.05, 0.09), "s, of both autopilots' filter on the yaw torque", 0, 1)


@dataclass(frozen=True)
class Weighting(Ranges):
    """How much each kind of flight counts, beside a small step."""

    step_scale: Range = option((0.1, 0.8), "m or rad: errors are divided by the step, kept within these", POSITIVE, 100)
    sway: Range = option((0.07, 0.17), "rad past the wind's lean that a hover may tilt; and a disturbed hover", 0, 1.5)
    slung: float = option(0.3, "of errors beneath which a load swings, as the drone must yield to damp it", 0, 100)
    path_scale: float = option(0.1, "m by which errors on a path are divided", POSITIVE, 100)
    time_weight: float = option(0.8, "s after a step at which its errors stop growing in weight", 0, 100)
    joining: float = option(2.0, "s over which errors on a path grow to that weight", POSITIVE, 100)
    small_step: float = option(0.35, "m or rad; a longer step counts less, in proportion", POSITIVE, 100)
    far_step: float = option(0.04, "the least that a step counts", 0, 1)
    hover: float = option(4.0, "on the errors of a hover", 0, 100)
    upset: float = option(0.2, "on those of a tumbling start", 0, 100)
    held_target: float = option(0.05, "on those after a held target", 0, 100)
    uncertain: float = option(0.4, "on those with a rough target, a velocity alone, or poor sensing", 0, 100)
    frozen: float = option(0.1, "on those of a segment in which the state freezes", 0, 100)
    path_effort: float = option(0.15, "on the effort along a path", 0, 100)
    effort_scale: float = option(0.2, "m or rad: the step whose effort counts in full", 0, 100)
    rough_rocking: float = option(3.0, "on rocking after a rough target", 0, 100)
    weak_yaw: float = option(10.0, "rad/s² of authority at which errors in yaw count half", POSITIVE, 1000)
    sink: Range = option((0.15, 1.5), "m that a drone may sink for free, and after a tumbling start", 0, 100)
    speed: Range = option((3.0, 6.0), "m/s by which it may outrun its target, and after a tumbling start", 0, 100)
