"""The estimator's parts in order: from the last command and a new reading, to the state and the drone as learnt."""

from typing import NamedTuple

from quadmimic.control.geometric.adaptation import learnt
from quadmimic.control.geometric.adaptation.actuators import Actuation, ActuatorMemory, actuate
from quadmimic.control.geometric.adaptation.anchor import Anchor
from quadmimic.control.geometric.adaptation.conditions import Conditions
from quadmimic.control.geometric.adaptation.delay_search import DelaySearch
from quadmimic.control.geometric.adaptation.dropouts import DropoutMemory, Freshness, filled_in, freshness
from quadmimic.control.geometric.adaptation.gyro_noise import GyroNoise
from quadmimic.control.geometric.adaptation.health import SUSPECTED, HealthMemory, monitor_rotors
from quadmimic.control.geometric.adaptation.lever_arm import LeverArm
from quadmimic.control.geometric.adaptation.response import Response
from quadmimic.control.geometric.adaptation.rotation import Drive, RotationMemory, filter_rates, predicted_rates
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
FIRST_TURN, PROMPT_SHARE = 0.2, 0.6  # rad/s² that test an ideal drone, and the share of them that it must give at once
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
    seems_ideal: Number = 0.0  # 1 from a start like an ideal simulator's until the first turn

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


class Measurement(NamedTuple):
    """What the drone did over the last step, and what the model made of it. Accelerations are in the body frame."""

    rotors: Actuation
    drive: Drive
    gyroscopic: Vector  # rad/s², the part of the drive that comes from the body's own spin
    fresh: Freshness
    state: State  # with the model standing in for whatever is stale
    up: Vector  # body z in the world, on average
    turned: Vector  # rad/s², as measured
    unexplained: Vector  # m/s², as measured less as modelled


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
    first, rotation = 1.0 - memory.started, memory.rotation
    first_delay, narrowing = learnt.first_delay(xp, stated, output, reading)
    delay, prior = rotation.response.delay + first * first_delay, learnt.prior_variances(stated, output)[1]
    prior = prior._replace(delay=prior.delay * xp.maximum(narrowing, memory.started))
    drift = DRIFT * xp.minimum(dt, LONGEST_PERIOD) * ground.moving
    doubt = rotation.doubt.widened(prior, first + drift)
    memory = memory._replace(rotation=rotation._replace(response=rotation.response._replace(delay=delay), doubt=doubt))

    last_climb = memory.dropouts.state.velocity[2]
    motion, memory = _measure(xp, stated, memory, reading, pushed, 1.0 - ground.contact, dt)
    now, memory = _conditions(xp, memory, ground, motion, last_climb, dt)
    if output == "rpm":
        now, memory = _doubt_ideal(xp, memory, xp.where(narrowing < 1.0, first, 0.0), motion, now)
    if memory.health:
        now, memory = _watch_rotors(xp, stated, memory, motion, now)
    memory = _learn_turning(xp, stated, output, memory, motion, now)
    memory = _learn_thrust(xp, stated, output, memory, ground, motion, now)
    lever_arm = memory.lever_arm.learnt(xp, motion.turned, motion.unexplained, now.learning, now.period)
    memory = _anchored(xp, stated, output, memory, ground, motion.state, now)._replace(started=1.0, lever_arm=lever_arm)

    knowledge = learnt.knowledge(xp, stated, output, memory.thrust.log_gain, memory.rotation)._replace(
        gyro_noise=xp.sqrt(memory.noise.variance),
        health=memory.rotor_health,
        inexperience=(1.0 - memory.anchor.experience) * xp.minimum(stated.prior.thrust * (1 / UNKNOWN_THRUST), 1.0),
    )
    state = motion.state._replace(body_rates=memory.rotation.rates)
    state = lever_arm.centred(xp, state, frame(state.quaternion))
    return _looking_ahead(knowledge, state, motion.rotors, motion.gyroscopic, pushed), memory


def _measure(
    xp: Maths, stated: Knowledge, memory: AdaptationMemory, reading: State, pushed: Vector, free: Number, dt: Number
) -> tuple[Measurement, AdaptationMemory]:
    rotation, last, per_second = memory.rotation, memory.dropouts.state, memory.started / dt
    response = map_leaves(xp.stop_gradient, rotation.response)
    rotors, actuators = actuate(xp, stated, memory.actuators, memory.thrust.log_gain, response, memory.rotor_health, dt)
    p, q, r = rotation.rates
    gyroscopic = multiply(stated.gyroscopic, (q * r, r * p, p * q))
    authority = multiply(stated.allocator.authority, (rotors.gains[1], rotors.gains[2], rotors.gains[3]))
    load, least_lag = rotors.thrust * (1 / GRAVITY), learnt.least_lag(xp, stated)
    drive = Drive(add(rotors.angular, gyroscopic), rotors.slopes, load, authority, least_lag)

    def acceleration(up: Vector) -> Vector:
        return add(scale(up, rotors.thrust), add(pushed, DOWN))

    fresh = freshness(xp, memory.dropouts, reading)
    modelled = scale(predicted_rates(rotation, drive, dt), free), scale(acceleration(up_axis(last.quaternion)), free)
    dropouts = filled_in(xp, memory.dropouts, reading, fresh, *modelled, dt)
    state = dropouts.state
    up = scale(add(up_axis(state.quaternion), up_axis(last.quaternion)), 0.5)
    turned = scale(subtract(state.body_rates, last.body_rates), per_second)
    felt = scale(subtract(state.velocity, last.velocity), per_second)
    unexplained = to_body(frame(state.quaternion), subtract(felt, scale(acceleration(up), memory.started)))
    motion = Measurement(rotors, drive, gyroscopic, fresh, state, up, turned, unexplained)
    return motion, memory._replace(actuators=actuators, dropouts=dropouts)


def _conditions(
    xp: Maths, memory: AdaptationMemory, ground: GroundMemory, motion: Measurement, last_climb: Number, dt: Number
) -> tuple[Conditions, AdaptationMemory]:
    started, free, period, rates = (
        memory.started,
        1.0 - ground.contact,
        xp.minimum(dt, LONGEST_PERIOD),
        motion.state.body_rates,
    )
    # Only something solid stops a descent within one step.
    is_bumped = xp.minimum(motion.unexplained[2] * dt, -last_climb) > BUMP
    recovering = xp.where(is_bumped, BUMP_TIME, xp.maximum(memory.recovering - dt, 0.0))
    clear = xp.where(recovering > 0.0, 0.0, 1.0)
    miss = scale(subtract(motion.turned, motion.drive.acceleration), dt * started)
    noise = memory.noise.learnt(xp, miss, motion.fresh.body_rates, period)
    turning = xp.where(dot(rates, rates) > LEAST_TURNING**2 + NOISE_MARGIN * noise.variance, 1.0, ground.moving)
    aloft = memory.anchor.is_aloft(xp, motion.state.position[2])
    now = Conditions(1.0 - started, free, clear, aloft, turning * free * clear * started, dt, period)
    return now, memory._replace(noise=noise, recovering=recovering)


def _doubt_ideal(
    xp: Maths, memory: AdaptationMemory, begins: Number, motion: Measurement, now: Conditions
) -> tuple[Conditions, AdaptationMemory]:
    """A drone that was taken for ideal gets the usual prior after all, if its first turn falls well short."""
    asked = motion.rotors.angular
    size = dot(asked, asked)
    tested = xp.where(size > FIRST_TURN**2, memory.seems_ideal * now.free, 0.0)
    failed = xp.where(dot(motion.turned, asked) < PROMPT_SHARE * size, tested, 0.0)
    response, doubt = memory.rotation.response, memory.rotation.doubt
    rotation = memory.rotation._replace(
        response=response._replace(delay=response.delay + failed * learnt.FIRST_DELAY),
        doubt=doubt.widened(Response(delay=learnt.DELAY_DOUBT**2), failed),
    )
    known = memory.anchor.response  # near the floor, the delay may hardly pass this one's
    anchor = memory.anchor._replace(response=known._replace(delay=known.delay + failed * learnt.FIRST_DELAY))
    memory = memory._replace(rotation=rotation, anchor=anchor, seems_ideal=begins + memory.seems_ideal - tested)
    return now._replace(learning=now.learning * (1.0 - failed)), memory


def _watch_rotors(
    xp: Maths, stated: Knowledge, memory: AdaptationMemory, motion: Measurement, now: Conditions
) -> tuple[Conditions, AdaptationMemory]:
    """While a rotor is under suspicion, what the model misses says nothing of the response."""
    assert memory.health and memory.wiring
    roll, pitch, yaw = (1.0 / each for each in motion.drive.authority)
    own = (motion.rotors.angular, subtract(motion.turned, motion.gyroscopic))
    commanded, measured = (multiply(each, (roll, pitch, yaw)) for each in own)
    wiring = memory.wiring.checked(xp, commanded, measured, now.learning * now.aloft, now.period)

    misses = (motion.unexplained[2], *subtract(motion.turned, motion.drive.acceleration))
    noise, doubt = (VELOCITY_NOISE**2, *[memory.noise.variance] * 3), learnt.doubt(xp, memory.rotation)
    health = monitor_rotors(xp, memory.health, stated.allocator.effects, motion.rotors, misses, noise, doubt, now)
    learning = xp.where(health.suspicion(xp) > SUSPECTED, 0.0, now.learning)
    return now._replace(learning=learning), memory._replace(health=health, wiring=wiring)


def _learn_turning(
    xp: Maths, stated: Knowledge, output: str, memory: AdaptationMemory, motion: Measurement, now: Conditions
) -> AdaptationMemory:
    drive, rotors, fresh = motion.drive, motion.rotors, motion.fresh.body_rates
    measured, modelled = subtract(motion.turned, motion.gyroscopic), rotors.angular
    gains = rotors.gains[1:]
    if output == "rates":  # an autopilot's yaw loop is slower than its others, so it says nothing of their lag or delay
        drive = drive._replace(slopes=(*drive.slopes[:2], (rotors.angular[2], 0.0, 0.0)))
        measured, modelled, gains = (*measured[:2], 0.0), (*modelled[:2], 0.0), (*gains[:2], 0.0)
    rotation = filter_rates(xp, memory.rotation, motion.state.body_rates, drive, memory.noise.variance, fresh, now)
    lines = memory.actuators.delay_lines[1:]
    moves, found, search = memory.search.searched(xp, measured, modelled, lines, gains, now.learning * fresh, now.dt)
    response, restart = (
        rotation.response._replace(delay=xp.where(moves > 0.5, found, rotation.response.delay)),
        RESTART * moves,
    )
    if output == "rpm":  # no drone that flies is this late, so the filter has gone astray, and starts again
        is_astray = response.delay > learnt.LONGEST_DELAY
        response = Response(*choose(xp, is_astray, response._replace(lag=0.0, delay=0.0), response))
        restart = xp.where(is_astray, AFRESH, restart)
    doubt = rotation.doubt.widened(learnt.prior_variances(stated, output)[1], restart)
    rotation = rotation._replace(response=learnt.plausible(xp, stated, response), doubt=doubt)
    return memory._replace(rotation=rotation, search=search)


def _learn_thrust(
    xp: Maths,
    stated: Knowledge,
    output: str,
    memory: AdaptationMemory,
    ground: GroundMemory,
    motion: Measurement,
    now: Conditions,
) -> AdaptationMemory:
    upward, fresh = motion.rotors.thrust * motion.up[2], motion.fresh.velocity * (1.0 - ground.idle)
    prior, rotation = learnt.prior_variances(stated, output)[0], memory.rotation
    thrust = filter_thrust(xp, memory.thrust, motion.state, upward, stated.drag, prior, fresh, now)
    thrust = thrust._replace(log_gain=learnt.within_range(xp, thrust.log_gain, stated.prior.thrust))
    if output == "rpm":
        change = xp.stop_gradient(thrust.log_gain - memory.thrust.log_gain) * now.free * now.clear
        rotation = learnt.with_stronger_rotors(stated, rotation, change)
    return memory._replace(thrust=thrust, rotation=rotation)


def _anchored(
    xp: Maths,
    stated: Knowledge,
    output: str,
    memory: AdaptationMemory,
    ground: GroundMemory,
    state: State,
    now: Conditions,
) -> AdaptationMemory:
    anchor = memory.anchor.followed(xp, memory.thrust.log_gain, memory.rotation.response, state, now)
    rotation = memory.rotation._replace(response=anchor.bounding(xp, memory.rotation.response, stated.prior, now.aloft))
    prior = learnt.prior_variances(stated, output, 1.0 - anchor.experience)[1]
    thrust = anchor.holding_thrust(xp, memory.thrust, ground, learnt.prior_variances(stated, output)[0])
    return memory._replace(anchor=anchor, thrust=thrust, rotation=anchor.holding_rotation(xp, rotation, ground, prior))


def _looking_ahead(
    knowledge: Knowledge, state: State, rotors: Actuation, gyroscopic: Vector, pushed: Vector
) -> Adapted:
    delay = knowledge.delay
    pending = add(rotors.pending_rates, scale(gyroscopic, delay))
    quaternion = spin(state.quaternion, add(state.body_rates, scale(pending, 0.5)), delay)
    thrust = scale(add(up_axis(state.quaternion), up_axis(quaternion)), (rotors.thrust + rotors.coming_thrust) / 4)
    ahead = state._replace(quaternion=quaternion, body_rates=add(state.body_rates, pending))
    return Adapted(knowledge, state, ahead, scale(add(thrust, add(pushed, DOWN)), delay), rotors.coming_angular)
