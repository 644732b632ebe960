"""Drawing the drones that fine-tuning flies, and what their controllers are told about them."""

import math
from typing import NamedTuple, cast

import numpy as np

from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.maths import Number, Vector, scale
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics import typical
from quadmimic.physics.airframe import Airframe, Airframes
from quadmimic.physics.allocation import Allocator
from quadmimic.physics.autopilot import RateLoop
from quadmimic.physics.layouts import allocation_of
from quadmimic.physics.state import State
from quadmimic.simulation.random_airframes import random_quadrotors
from quadmimic.simulation.randomisation import Draws
from quadmimic.training.finetuning.pendulum import Pendulum, Swing
from quadmimic.training.finetuning.ranges import ConditionRanges, RateLoopRanges
from quadmimic.training.finetuning.sampling import Sampler
from quadmimic.training.finetuning.settings import Finetuning

SUBSTEPS = 3  # of physics in every control period, however long
UNLIMITED_TORQUE = 5.0  # as a factor on a rate loop's torque limit, which the rotors then reach first
NO_SLEW_LIMIT = 1e5  # rad/s²
ARDUCOPTER_AIRMODE, FULL_AIRMODE = 0.3, 10.0  # × the weight, that a mixer may add to make room for torque
# The simulated rate loop runs at the coarse physics rate, and must be stable by itself. These bounds see to that.
STABLE_GAIN, STABLE_GAIN_PER_LAG = 0.8, 0.15  # gain × physics step, and its growth with each step of motor lag
STABLE_DAMPING, STABLE_DAMPING_PER_LAG = 0.6, 0.5  # gain × derivative time, likewise
DAMPED_GAIN = 0.5  # gain × physics step, less the steps of lag, above which a loop has no derivative term


class Aircraft(NamedTuple):
    """All that compiled code needs of each drone. Every number is `[drones]`."""

    airframe: Airframes  # the true one, before `draws`
    allocator: Allocator  # of that airframe, as its autopilot has it
    told: Airframes  # what the controller is told: the same airframe, or a typical one of its layout
    knowledge: Knowledge  # of `told`
    period: Number  # s
    draws: Draws
    lag: Number  # s: the slower of the motors' lags, and the period
    extra_drag: Number  # 1/s
    centre: tuple[Number, Number]  # m: body x and y of the centre of mass
    sensor_offset: Vector  # m, body: from the centre of mass to where position and velocity are measured
    rate_loop: tuple  # the gains of a `RateLoop`
    load: Pendulum
    start: State = State()
    start_speed: Number = 1.0  # of the rotors, over hover speed

    @property
    def lift(self) -> Number:
        """The true drone's thrust over its weight."""
        return self.allocator.lift * self.draws.speed_factor**2 / self.draws.mass_factor

    @property
    def tilt_authority(self) -> Number:
        return np.minimum(*self.allocator.authority[:2])

    @property
    def yaw_authority(self) -> Number:
        return self.allocator.authority[2] * self.draws.twist_factor


def draw_aircraft(
    draw: Sampler,
    settings: Finetuning,
    airframe: Airframe,
    is_random: np.ndarray,
    period: np.ndarray,
    width: np.ndarray,
    undisturbed: np.ndarray,
) -> Aircraft:
    """Each is `airframe`, unless `is_random`, and departs from it by `width` of the envelope."""
    shares, ranges, disturbance = settings.tasks, settings.conditions, width * ~undisturbed
    told = airframes = map_leaves(lambda value: np.repeat(value, draw.count), Airframes.of([airframe]))
    if shares.other_airframes:
        told = airframes = _either(is_random, random_quadrotors(draw.rng, draw.count), airframes)
        told = _either(is_random & draw.chance(shares.layout_only) & ~undisturbed, _layouts_alone(airframes), airframes)
    true = Knowledge.of(airframes)

    draws = settings.envelope.draw(draw.rng, airframes, width, airframe.uncertainty).undisturbed(undisturbed)
    heaviest = np.maximum(settings.envelope.mass[0], ranges.heaviest * true.allocator.lift * draws.speed_factor**2)
    delay = np.select(
        [draw.chance(shares.longest_delays * width), draw.chance(shares.long_delays * width)],
        [np.rint(draw.uniform(ranges.longest_delay) / period), np.floor(ranges.long_delay / period)],
        draws.delay,
    )
    arm = np.hypot(*airframes.rotors[0])
    # Random airframes are to no scale, so a sensor's offset goes by the size that their authority implies.
    real_arm = np.where(is_random, ranges.arm_authority / np.minimum(*true.allocator.authority[:2]), arm)
    return Aircraft(
        airframes,
        true.allocator,
        told,
        Knowledge.of(told),
        period,
        draws._replace(mass_factor=np.minimum(draws.mass_factor, heaviest), delay=delay),
        lag=np.maximum(true.falling_lag, draws.motor_lag) + period,
        extra_drag=width * draw.chance(shares.draggy) * draw.uniform(ranges.extra_drag),
        centre=tuple(disturbance * draw.chance(shares.unbalanced) * draw.either_way(ranges.imbalance * arm, 2)),
        sensor_offset=_draw_offset(draw, ranges, real_arm, disturbance * draw.chance(shares.offset_sensors)),
        rate_loop=_draw_rate_loop(draw, settings.rate_loops, airframes, draws.motor_lag, period),
        load=Pendulum(
            draw.chance(shares.swinging * disturbance) * draw.uniform(ranges.load_share),
            draw.uniform(ranges.cable),
            Swing(cast(Vector, (*draw.either_way(ranges.swing, 2), 0.0))),
        ),
    )


def longest_delay(ranges: ConditionRanges, period: float) -> int:
    """In control steps: no drone's commands are later, if none has a shorter period."""
    return max(1, math.ceil(max(ranges.long_delay, *ranges.longest_delay) / period))


def _either(which: np.ndarray, chosen: Airframes, others: Airframes) -> Airframes:
    return map_leaves(lambda *pair: np.where(which, *pair), chosen, others)


def _layouts_alone(airframes: Airframes) -> Airframes:
    """`Airframe.layout_alone` for a batch: typical drones with the same spins, and rotors to a tenth of the arm."""
    one, arm = np.ones_like(airframes.mass), np.hypot(*np.swapaxes(airframes.rotors, 0, 1)).max(axis=0)
    rotors = tuple(map(tuple, np.round(airframes.rotors / arm, 1) * arm))
    spins = tuple(np.sign(airframes.allocation[3]))
    unit = airframes._replace(rotors=rotors, allocation=allocation_of(rotors, spins, one), inertia=(one,) * 3)
    roll, pitch, yaw = np.array(Allocator.of(unit).authority) / np.array(typical.AUTHORITY)[:, None]
    yaw_inertia = typical.FLATNESS * (roll + pitch)
    return unit._replace(
        inertia=(roll, pitch, yaw_inertia),
        allocation=allocation_of(rotors, spins, yaw_inertia / yaw),
        max_rpm=airframes.hover_rpm * math.sqrt(typical.THRUST_TO_WEIGHT),
        motor_lag=one * typical.MOTOR_LAG,
        falling_lag=0 * one,
        has_rotor_speeds=0 * one,
        prior=map_leaves(lambda doubt: doubt * one, typical.LAYOUT_ALONE),
    )


def _draw_offset(draw: Sampler, ranges: ConditionRanges, arm: np.ndarray, share: np.ndarray) -> Vector:
    """In any direction, but often straight above or below, where real sensors are and where they do most harm."""
    x, y, z = draw.rng.standard_normal((3, draw.count))
    aside = ~draw.chance(ranges.straight_offsets)
    direction = np.array([x * aside, y * aside, z])
    distance = share * np.minimum(ranges.sensor_offset, arm / 2) * np.sqrt(draw.uniform((0.0, 1.0)))
    return tuple(distance * direction / np.linalg.norm(direction, axis=0))


def _draw_rate_loop(
    draw: Sampler, ranges: RateLoopRanges, airframes: Airframes, lag: np.ndarray, period: np.ndarray
) -> tuple:
    """P, PI and PID loops: around one that suits the airframe, or as stiff as some simulators' and firmware's are."""
    dt = period / SUBSTEPS
    suited = np.clip(RateLoop.for_airframe(airframes).gain[0] * draw.log_uniform(ranges.detuning), *ranges.gain)
    # PX4 and ArduCopter fly real drones, whose motors lag.
    is_real = draw.chance(ranges.autopilots) & (airframes.motor_lag > 0)
    arducopter = is_real & draw.chance(ranges.arducopter)
    px4 = is_real & ~arducopter
    gain = np.where(draw.chance(ranges.stiff) & ~is_real, draw.log_uniform(ranges.stiff_gain), suited)
    unlimited = draw.chance(ranges.unlimited) & (lag > period) & ~is_real
    gain = np.where(unlimited, draw.uniform(ranges.unlimited_gain), gain)
    gain = np.minimum(gain, STABLE_GAIN / dt * np.maximum(1, STABLE_GAIN_PER_LAG * lag / dt))

    stable_time = STABLE_DAMPING * np.maximum(1, STABLE_DAMPING_PER_LAG * lag / dt) / gain
    damped = draw.chance(ranges.derivative) & (gain * dt < DAMPED_GAIN + lag / dt)
    derivative_time = damped * np.minimum(draw.uniform(ranges.derivative_time), stable_time)
    delay = draw.uniform(ranges.unlimited_delay) / gain  # s; a short delay acts as a negative derivative time
    tilt_slew, yaw_slew = (
        np.where(arducopter, draw.log_uniform(each), NO_SLEW_LIMIT) for each in (ranges.tilt_slew, ranges.yaw_slew)
    )
    return (
        scale((1.0, 1.0, np.where(unlimited, 1.0, draw.uniform(ranges.yaw_gain))), gain),
        (draw.chance(ranges.integral) & ~unlimited) * draw.uniform(ranges.integral_rate),
        np.where(unlimited, -delay, derivative_time),
        np.where(unlimited, UNLIMITED_TORQUE, 1.0),
        (tilt_slew, tilt_slew, yaw_slew),
        arducopter * draw.uniform(ranges.command_lag),
        arducopter * draw.uniform(ranges.attitude_gain),
        arducopter * draw.chance(ranges.angle_boost) * 1.0,
        (arducopter | px4) * draw.uniform(ranges.yaw_lag),
        np.select([px4, arducopter], [0.0, ARDUCOPTER_AIRMODE], FULL_AIRMODE),
    )
