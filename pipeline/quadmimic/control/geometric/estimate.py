"""Stage 2, estimate: what the drone is really doing, from how its motion departs from a model of its own commands.

Five estimators: the rotors' speeds, the position, the position's age, the disturbing force and the disturbing torque.
The position follows Higgins, "A Comparison of Complementary and Kalman Filtering" (1975). The disturbances follow
Chen, Yang, Guo and Li, "Disturbance-Observer-Based Control and Related Methods: An Overview" (2016).
Forces are per unit of mass (m/s², world), and torques per unit of inertia (rad/s², body).
"""

from dataclasses import dataclass
from typing import NamedTuple

from quadmimic.control.feedforward import PathDerivatives
from quadmimic.control.geometric.adaptation.filters import low_pass
from quadmimic.control.geometric.ground import GroundMemory
from quadmimic.control.geometric.inputs import ACCELERATION, MAX_INPUT, SPEED, Input
from quadmimic.control.geometric.knowledge import Knowledge, lagged_speeds
from quadmimic.control.geometric.schedule import LONGEST_PERIOD, gain
from quadmimic.maths import (
    ZERO,
    Maths,
    Number,
    Rotors,
    Vector,
    add,
    approach,
    clamp,
    dot,
    length,
    limit_length,
    multiply,
    scale,
    subtract,
)
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.allocation import Accelerations
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import State

JUMP = 0.08  # m between the measured and the predicted position; a larger gap says nothing about the velocity
JUMP_INNOVATION = 0.02  # m that such a gap counts as

MAX_AGE = 0.06  # s
IGNORED_AGE = 0.003  # s; a simulator's integrator alone can seem to age the position by half a physics step
AGE_PRIOR = 15.0  # m²/s³ of evidence that the position is fresh: 0.001 m²/s of drift in the velocity, over (8 ms)²
AGE_MEMORY = 20.0  # s, over which evidence is forgotten

MAX_FORCE_RESIDUAL, MAX_FORCE = 6.0, 7.0  # m/s²
EXTRA_LIFT_RANGE = (-0.6, 0.8)  # of the modelled thrust
EXTRA_DRAG_RANGE = (-0.2, 1.0)  # 1/s
MAX_TORQUE = 0.4  # of the authority
GYRO_NOISE_MARGIN = 10.0  # rad/s²; without it, a sluggish drone's residual would be clipped to the sign of the noise

ANCHOR_RATE = 1.5  # 1/s, at which the anchors follow the estimates in free flight


@dataclass(frozen=True)
class EstimateGains:
    stated_lag: Number = gain(0.8)  # the share of the airframe's motor lag that is modelled
    extra_lag: Number = gain(0.06)  # s, added to that
    position_observer: Number = gain(6)  # 1/s, the bandwidth of the position's filter
    velocity_correction: Number = gain(0.7)  # the share of the position's drift that is put down to the velocity
    # Bandwidths of the disturbance observers, in 1/s.
    lift_observer: Number = gain(4, slowness=-0.4)
    force_observer: Number = gain(2)
    drag_observer: Number = gain(0.7)
    tilt_observer: Number = gain(3, slowness=-0.4, rates=gain(0.7, slowness=-0.4))
    yaw_observer: Number = gain(4, slowness=-0.4, yaw_weakness=-0.3, rates=gain(0.5, slowness=-0.4, yaw_weakness=-0.3))
    drag: Number = gain(0.04)  # 1/s, expected on top of the airframe's
    square_drag: Number = gain(0.04)  # 1/m, the same for drag that grows with the square of the speed


class Disturbances(NamedTuple):
    extra_lift: Number = 0.0  # the true thrust over the modelled one, less 1
    torque: Vector = ZERO  # rad/s², body
    force: tuple[Number, Number] = (0.0, 0.0)  # m/s², world x and y
    extra_drag: Number = 0.0  # 1/s


class PositionAge(NamedTuple):
    """How much older the measured position is than the velocity, as when it comes from motion capture over a link."""

    age: Number = 0.0  # s
    evidence: Number = 0.0  # m²/s³: the path's squared acceleration, integrated over the last `AGE_MEMORY`

    def lead(self, xp: Maths) -> Number:
        """How far to carry the position forward, in s."""
        return xp.maximum(self.age - IGNORED_AGE, 0.0)


class EstimateMemory(NamedTuple):
    """As of the last step. Rotor speeds are over the level hover's, less 1, so that all zeros is a hover."""

    commands: Rotors
    speeds: Rotors  # modelled
    started: Number = 0.0  # 1 after the first step, which has nothing to difference
    position: Vector = ZERO  # m, world, filtered
    velocity: Vector = ZERO  # m/s, world, as measured
    body_rates: Vector = ZERO  # rad/s, as measured
    up: Vector = ZERO  # body z, in the world
    disturbances: Disturbances = Disturbances()
    anchors: tuple[Number, ...] = (0.0,) * 4  # the extra lift and the torque when the drone last moved
    position_age: PositionAge = PositionAge()
    drag: Number = 0.0  # 1/s, in all

    @property
    def pushed(self) -> Vector:
        """The acceleration that wind and drag were last found to give, in m/s² in the world."""
        return subtract((*self.disturbances.force, 0.0), scale(self.velocity, self.drag))

    def commanded(self, speeds: Rotors) -> EstimateMemory:
        """With this step's commands, which are speeds over the level hover's."""
        return self._replace(commands=tuple(speed - 1.0 for speed in speeds))


class Estimate(NamedTuple):
    position: Vector  # m, world
    velocity: Vector  # m/s, world
    accelerations: Accelerations  # that the rotors and the disturbances give now
    disturbances: Disturbances
    drag: Number  # 1/s, in all
    force_residual: Vector  # m/s², world: the measured acceleration less the modelled one
    torque_residual: Vector  # rad/s², body, likewise

    def ahead(self, path: PathDerivatives, velocity_change: Vector, delay: Number, free: Number) -> Estimate:
        """With the errors from the path as they will be after the `delay`, over which the velocity gains so much.

        Only the errors move on, so that a drone which keeps to its path is left alone. `free` is 0 while it is held.
        """
        change = scale(subtract(velocity_change, scale(path.acceleration, delay)), free)
        slip = add(subtract(self.velocity, path.velocity), scale(change, 0.5))
        return self._replace(position=add(self.position, scale(slip, delay)), velocity=add(self.velocity, change))


def estimate(
    xp: Maths,
    knowledge: Knowledge,
    gains: EstimateGains,
    memory: EstimateMemory,
    state: State,
    path: PathDerivatives,
    ground: GroundMemory,
    dt: Number,
) -> tuple[Estimate, EstimateMemory]:
    allocator, up = knowledge.allocator, up_axis(state.quaternion)
    speeds, mean_speeds = rotor_speeds(xp, knowledge, gains, memory, dt)
    now, mean = (allocator.accelerations(each, knowledge.health) for each in (speeds, mean_speeds))

    position, velocity, innovation, rate = filter_position(xp, gains, memory, state, dt)
    age = position_age(xp, memory.position_age, innovation, rate, path, dt)
    found, drag, force_residual = observe_force(xp, knowledge, gains, memory, state, mean.thrust, dt)
    torque, torque_residual = observe_torque(xp, allocator.authority, gains, memory, state, mean.angular, dt)
    found, anchors = limit_windup(xp, found._replace(torque=torque), memory.anchors, ground, dt)

    accelerations = Accelerations(now.thrust * (1.0 + found.extra_lift), add(now.angular, found.torque))
    speeds = tuple(speed - 1.0 for speed in speeds)
    return (
        Estimate(position, velocity, accelerations, found, drag, force_residual, torque_residual),
        EstimateMemory(
            memory.commands, speeds, 1.0, position, state.velocity, state.body_rates, up, found, anchors, age, drag
        ),
    )


def rotor_speeds(
    xp: Maths, knowledge: Knowledge, gains: EstimateGains, memory: EstimateMemory, dt: Number
) -> tuple[Rotors, Rotors]:
    """Each rotor's speed now, and its mean since the last step, over the level hover's and as if it were healthy."""
    rising, falling = (
        lag * gains.stated_lag + gains.extra_lag for lag in (knowledge.rising_lag, knowledge.falling_lag)
    )
    return lagged_speeds(xp, memory.speeds, memory.commands, rising, falling, dt)


def filter_position(
    xp: Maths, gains: EstimateGains, memory: EstimateMemory, state: State, dt: Number
) -> tuple[Vector, Vector, Vector, Number]:
    """The position (m), the velocity (m/s), the filter's innovation (m) and the rate at which that is taken in (1/s).

    The measured position is the better sensor of slow motion, and the measured velocity of quick motion.
    """
    period = _learning_period(xp, dt)
    measured = add(state.position, scale(state.velocity, memory.position_age.lead(xp)))
    predicted = add(memory.position, scale(_mean(state.velocity, memory.velocity), dt))
    gap = subtract(measured, predicted)
    innovation = scale(limit_length(xp, gap, xp.where(dot(gap, gap) > JUMP**2, JUMP_INNOVATION, JUMP)), memory.started)
    share = approach(xp, gains.position_observer, period)
    position = subtract(measured, scale(innovation, 1.0 - share))
    velocity = add(state.velocity, scale(innovation, gains.velocity_correction * share / period))
    return position, velocity, innovation, share / period


def position_age(
    xp: Maths, last: PositionAge, innovation: Vector, rate: Number, path: PathDerivatives, dt: Number
) -> PositionAge:
    """By recursive least squares, from the `innovation` and `rate` of `filter_position`.

    A position that is `age` old changes at the velocity less `age` times the acceleration. The path's acceleration
    stands in for the drone's, because it shares no noise with the sensors. So a hover or a step teaches nothing.
    """
    period, excitation = _learning_period(xp, dt), dot(path.acceleration, path.acceleration)
    evidence = last.evidence + (excitation - last.evidence * (1 / AGE_MEMORY)) * period
    # The position drifts at the innovation's derivative plus `rate` times the innovation. Integration by parts swaps
    # that noisy derivative for the path's jerk.
    drift = dot(innovation, subtract(scale(path.acceleration, rate), path.jerk))
    error = drift + (last.age - last.lead(xp)) * excitation
    return PositionAge(xp.clip(last.age - error * period / (evidence + AGE_PRIOR), -IGNORED_AGE, MAX_AGE), evidence)


def observe_force(
    xp: Maths,
    knowledge: Knowledge,
    gains: EstimateGains,
    memory: EstimateMemory,
    state: State,
    thrust: Number,
    dt: Number,
) -> tuple[Disturbances, Number, Vector]:
    """The disturbances with a new lift, force and drag; the whole drag (1/s); and the residual (m/s², world).

    `thrust` is the model's mean since the last step, in m/s².
    """
    last, period = memory.disturbances, _learning_period(xp, dt)
    velocity, up = _mean(state.velocity, memory.velocity), _mean(up_axis(state.quaternion), memory.up)
    drag = knowledge.drag + gains.drag + gains.square_drag * length(xp, velocity) + last.extra_drag
    expected = add(scale(up, thrust * (1.0 + last.extra_lift)), (*last.force, -GRAVITY))
    measured = scale(subtract(state.velocity, memory.velocity), 1.0 / dt)
    residual = add(subtract(measured, expected), scale(velocity, drag))
    residual = scale(limit_length(xp, residual, MAX_FORCE_RESIDUAL), memory.started)

    # What lies along the thrust is put down to the mass and motors, and the rest to wind and drag.
    along = dot(residual, up)
    across = subtract(residual, scale(up, along))
    extra_lift = last.extra_lift + approach(xp, gains.lift_observer, period) * along / xp.maximum(thrust, GRAVITY)
    force = add((*last.force, 0.0), scale(across, approach(xp, gains.force_observer, period)))
    drag_change = gains.drag_observer * period * dot(across, velocity) / (1.0 + dot(velocity, velocity))
    found = last._replace(
        extra_lift=xp.clip(extra_lift, *EXTRA_LIFT_RANGE),
        force=limit_length(xp, force, MAX_FORCE)[:2],
        extra_drag=xp.clip(last.extra_drag - drag_change, *EXTRA_DRAG_RANGE),
    )
    return found, drag, residual


def observe_torque(
    xp: Maths,
    authority: Vector,
    gains: EstimateGains,
    memory: EstimateMemory,
    state: State,
    modelled: Vector,
    dt: Number,
) -> tuple[Vector, Vector]:
    """The disturbing torque and the residual. `modelled` is the rotors' mean since the last step. All are rad/s²."""
    last, period = memory.disturbances.torque, _learning_period(xp, dt)
    measured = scale(subtract(state.body_rates, memory.body_rates), 1.0 / dt)
    residual = clamp(xp, subtract(measured, add(modelled, last)), [each + GYRO_NOISE_MARGIN for each in authority])
    residual = scale(residual, memory.started)
    tilt_share, yaw_share = approach(xp, gains.tilt_observer, period), approach(xp, gains.yaw_observer, period)
    torque = add(last, multiply(residual, (tilt_share, tilt_share, yaw_share)))
    return clamp(xp, torque, scale(authority, MAX_TORQUE)), residual


def limit_windup(
    xp: Maths, found: Disturbances, anchors: tuple[Number, ...], ground: GroundMemory, dt: Number
) -> tuple[Disturbances, tuple[Number, ...]]:
    """The disturbances, and new anchors: the lift and the torque that were last found in free flight.

    On the ground or in a hand no command causes any motion, so the observers would wind up. There they rest.
    """
    following = xp.where(ground.unanswered > 0.0, 0.0, ANCHOR_RATE * _learning_period(xp, dt))
    estimates = low_pass((found.extra_lift, *found.torque), anchors, ground.contact)
    force = low_pass(found.force, (0.0, 0.0), ground.contact)
    found = found._replace(extra_lift=estimates[0], torque=estimates[1:], force=force)
    return found, low_pass(anchors, estimates, following)


def _learning_period(xp: Maths, dt: Number) -> Number:
    """What is learnt from one step is bounded, however late the step is."""
    return xp.minimum(dt, LONGEST_PERIOD)


def _mean(a: Vector, b: Vector) -> Vector:
    return scale(add(a, b), 0.5)


INPUTS = (
    Input("velocity", lambda xp, s: limit_length(xp, s.in_body(s.estimate.velocity, 1 / SPEED), MAX_INPUT), "xyz"),
    Input("angular_acceleration", lambda xp, s: s.gains.scaled_torque(s.estimate.accelerations.angular), "xyz"),
    Input("force_residual", lambda xp, s: s.in_body(s.estimate.force_residual, 1 / ACCELERATION), "xyz"),
    Input("torque_residual", lambda xp, s: s.gains.scaled_torque(s.estimate.torque_residual), "xyz"),
    Input("extra_lift", lambda xp, s: 3.0 * s.estimate.disturbances.extra_lift, is_context=True),
)
