"""The estimator's parts in order: from the last command and a new reading, to the state and the drone as learnt."""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation import learnt
from quadmimic.control.geometric.adaptation.actuators import Actuation, ActuatorMemory, actuate
from quadmimic.control.geometric.adaptation.anchor import Anchor
from quadmimic.control.geometric.adaptation.delay_search import DelaySearch
from quadmimic.control.geometric.adaptation.dropouts import DropoutMemory, filled_in, freshness
from quadmimic.control.geometric.adaptation.health import SUSPECTED, HealthMemory, monitor_rotors
from quadmimic.control.geometric.adaptation.lever_arm import LeverArm
from quadmimic.control.geometric.adaptation.rotation import (
    Drive,
    GyroNoise,
    Response,
    RotationMemory,
    filter_rates,
    predicted_rates,
    with_prior,
)
from quadmimic.control.geometric.adaptation.thrust import VELOCITY_NOISE, ThrustMemory, filter_thrust
from quadmimic.control.geometric.adaptation.wiring import Wiring
from quadmimic.control.geometric.ground import GroundMemory
from quadmimic.control.geometric.knowledge import Knowledge
from quadmimic.control.geometric.schedule import LONGEST_PERIOD
from quadmimic.maths import Maths, Number, Rotors, Vector, add, choose, dot, multiply, scale, subtract
from quadmimic.maths.tracing import map_leaves
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import frame, spin, to_body, up_axis
from quadmimic.physics.state import State

DOWN = (0.0, 0.0, -GRAVITY)
DRIFT = 0.008  # 1/s: the share of the prior's variance that comes back in flight, as batteries and loads change
RESTART, AFRESH = 0.03, 0.3  # the shares that come back when the search moves the delay, and when the filter is astray
LEAST_TURNING, NOISE_MARGIN = 0.02, 16.0  # rad/s, and variances of the gyro's noise, past which the drone is turning
UNKNOWN_THRUST = 0.3  # the prior's deviation from which a drone's thrust counts as unknown
BUMP, BUMP_TIME = 0.2, 0.4  # m/s of descent that are stopped within one step; and s for which nothing is then learnt


class AdaptationMemory(NamedTuple):
    actuators: ActuatorMemory
    health: HealthMemory | tuple[()]  # this and the next are empty where the mixer is not ours
    wiring: Wiring | tuple[()]
    started: Number = 0.0
    dropouts: DropoutMemory = DropoutMemory()
    noise: GyroNoise = GyroNoise()
    rotation: RotationMemory = RotationMemory()
    thrust: ThrustMemory = ThrustMemory()
    anchor: Anchor = Anchor()
    lever_arm: LeverArm = LeverArm()
    search: DelaySearch = DelaySearch()
    recovering: Number = 0.0  # s that are left of `BUMP_TIME`

    @classmethod
    def rest(cls, rotors: int, watches_rotors: bool) -> AdaptationMemory:
        zeros = (0.0,) * rotors
        return cls(
            ActuatorMemory(zeros, zeros), *((HealthMemory(zeros, zeros), Wiring()) if watches_rotors else ((), ()))
        )

    @property
    def rotor_health(self) -> Rotors:
        return tuple(1.0 - loss for loss in self.health.losses) if self.health else ()

    def commanded(self, speeds: Rotors) -> AdaptationMemory:
        """With this step's commands, which are speeds over the stated level ones."""
        return self._replace(actuators=self.actuators._replace(commands=tuple(speed - 1.0 for speed in speeds)))


class Adapted(NamedTuple):
    knowledge: Knowledge
    state: State  # with nothing stale, level with the centre of mass, and with the gyro's noise filtered
    # The rest are for the moment at which the next command will begin to act, one delay from now.
    ahead: State  # its attitude and body rates; position and velocity are those of now
    velocity_change: Vector  # m/s, world, from now until then
    angular_acceleration: Vector  # rad/s², body, that the rotors will then be giving


def adapt(
    xp: Maths,
    stated: Knowledge,
    output: str,
    memory: AdaptationMemory,
    ground: GroundMemory,
    reading: State,
    pushed: Vector,
    dt: Number,
) -> tuple[Adapted, AdaptationMemory]:
    """`pushed` is the acceleration that wind and drag were last found to give, in m/s² in the world."""
    started, first, free, last = memory.started, 1.0 - memory.started, 1.0 - ground.contact, memory.dropouts.state
    period, (thrust_prior, prior) = xp.minimum(dt, LONGEST_PERIOD), learnt.prior_variances(stated, output)
    rotation = with_prior(memory.rotation, prior, first + DRIFT * period * ground.moving)
    rotation = rotation._replace(
        response=rotation.response._replace(
            delay=rotation.response.delay + first * learnt.first_delay(xp, stated, output, reading)
        )
    )

    # What the model expects of the last step.
    response = map_leaves(xp.stop_gradient, rotation.response)
    rotors, actuators = actuate(xp, stated, memory.actuators, memory.thrust.log_gain, response, memory.rotor_health, dt)
    p, q, r = rotation.rates
    gyroscopic = multiply(stated.gyroscopic, (q * r, r * p, p * q))
    authority = multiply(stated.allocator.authority, (rotors.gains[1], rotors.gains[2], rotors.gains[3]))
    drive = Drive(
        add(rotors.angular, gyroscopic),
        rotors.slopes,
        rotors.thrust * (1 / GRAVITY),
        authority,
        learnt.least_lag(xp, stated),
    )
    expected = add(scale(up_axis(last.quaternion), rotors.thrust), add(pushed, DOWN))

    # What happened, with the model standing in for whatever is stale.
    fresh = freshness(xp, memory.dropouts, reading)
    modelled = scale(predicted_rates(rotation, drive, dt), free), scale(expected, free)
    dropouts = filled_in(xp, memory.dropouts, reading, fresh, *modelled, dt)
    state, axes = dropouts.state, frame(dropouts.state.quaternion)
    up = scale(add(axes[2], up_axis(last.quaternion)), 0.5)
    turned = scale(subtract(state.body_rates, last.body_rates), started / dt)
    explained = add(scale(up, rotors.thrust), add(pushed, DOWN))
    unexplained = to_body(
        axes, scale(subtract(scale(subtract(state.velocity, last.velocity), 1.0 / dt), explained), started)
    )

    # Only something solid stops a descent within one step, and only a drone that turns shows its response.
    is_bumped = xp.minimum(unexplained[2] * dt, -last.velocity[2]) > BUMP
    recovering = xp.where(is_bumped, BUMP_TIME, xp.maximum(memory.recovering - dt, 0.0))
    clear = xp.where(recovering > 0.0, 0.0, 1.0)
    noise = memory.noise.learnt(xp, scale(subtract(turned, drive.acceleration), dt * started), fresh.body_rates, period)
    is_turning = dot(state.body_rates, state.body_rates) > LEAST_TURNING**2 + NOISE_MARGIN * noise.variance
    learning = xp.where(is_turning, 1.0, ground.moving) * free * clear * started

    aloft = memory.anchor.is_aloft(xp, state.position[2])
    health, wiring = memory.health, memory.wiring
    if health and wiring:
        shares = (1.0 / authority[0], 1.0 / authority[1], 1.0 / authority[2])
        wiring = wiring.checked(
            xp,
            multiply(rotors.angular, shares),
            multiply(subtract(turned, gyroscopic), shares),
            learning * aloft,
            period,
        )
        misses, variances = (
            (unexplained[2], *subtract(turned, drive.acceleration)),
            (VELOCITY_NOISE**2, *[noise.variance] * 3),
        )
        health = monitor_rotors(
            xp,
            health,
            stated.allocator.effects,
            rotors,
            misses,
            variances,
            learnt.doubt(xp, rotation),
            free * clear * started * aloft,
            period,
        )
        learning = xp.where(health.suspicion(xp) > SUSPECTED, 0.0, learning)

    rotation = filter_rates(
        xp, rotation, state.body_rates, drive, noise.variance, first, fresh.body_rates, learning, dt
    )
    lines, own = actuators.delay_lines[1:3], subtract(turned, gyroscopic)
    moves, found, search = memory.search.searched(
        xp, own, rotors.angular, lines, rotors.gains[1:3], learning * fresh.body_rates, dt
    )
    response = rotation.response._replace(delay=xp.where(moves > 0.5, found, rotation.response.delay))
    if output == "rpm":  # no flyable drone is this late, so the filter has gone astray, and starts again
        astray = xp.where(response.delay < learnt.LONGEST_DELAY, 0.0, 1.0)
        response = Response(
            *choose(xp, astray > 0.5, Response(response.roll, response.pitch, yaw=response.yaw), response)
        )
        moves = moves + astray * (AFRESH / RESTART)
    rotation = with_prior(rotation, prior, RESTART * moves)._replace(response=learnt.plausible(xp, stated, response))
    weighing = fresh.velocity * (1.0 - ground.idle)
    thrust = filter_thrust(
        xp, memory.thrust, state, rotors.thrust * up[2], stated.drag, thrust_prior, first, ground.contact, weighing, dt
    )
    thrust = thrust._replace(log_gain=learnt.within_range(xp, thrust.log_gain, stated.prior.thrust))
    if output == "rpm":
        rotation = learnt.with_stronger_rotors(
            stated, rotation, xp.stop_gradient(thrust.log_gain - memory.thrust.log_gain) * free * clear
        )
    lever_arm = memory.lever_arm.learnt(xp, turned, unexplained, learning, period)

    anchor = memory.anchor.followed(xp, thrust.log_gain, rotation.response, state, first, ground.contact, clear, period)
    rotation = rotation._replace(response=anchor.bounding(xp, rotation.response, stated.prior, aloft))
    thrust = anchor.holding_thrust(xp, thrust, ground, thrust_prior)
    rotation = anchor.holding_rotation(
        xp, rotation, ground, learnt.prior_variances(stated, output, 1.0 - anchor.experience)[1]
    )

    kept = AdaptationMemory(
        actuators, health, wiring, 1.0, dropouts, noise, rotation, thrust, anchor, lever_arm, search, recovering
    )
    knowledge = learnt.knowledge(xp, stated, output, thrust.log_gain, rotation)
    knowledge = knowledge._replace(
        gyro_noise=xp.sqrt(noise.variance),
        health=kept.rotor_health,
        inexperience=(1.0 - anchor.experience) * xp.minimum(stated.prior.thrust * (1 / UNKNOWN_THRUST), 1.0),
    )
    state = lever_arm.centred(xp, state._replace(body_rates=rotation.rates), axes)
    return _looking_ahead(knowledge, state, rotors, gyroscopic, pushed), kept


def _looking_ahead(
    knowledge: Knowledge, state: State, rotors: Actuation, gyroscopic: Vector, pushed: Vector
) -> Adapted:
    delay = knowledge.delay
    pending = add(rotors.pending_rates, scale(gyroscopic, delay))
    quaternion = spin(state.quaternion, add(state.body_rates, scale(pending, 0.5)), delay)
    thrust = scale(add(up_axis(state.quaternion), up_axis(quaternion)), (rotors.thrust + rotors.coming_thrust) / 4)
    ahead = state._replace(quaternion=quaternion, body_rates=add(state.body_rates, pending))
    return Adapted(knowledge, state, ahead, scale(add(thrust, add(pushed, DOWN)), delay), rotors.coming_angular)
