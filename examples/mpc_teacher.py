"""An expensive teacher, and a rival: nonlinear model predictive control on CasADi (the `mpc` extra).

From the checkout: quadmimic dataset --teacher examples.mpc_teacher:MPC
                   quadmimic evaluate examples.mpc_teacher:MPC

Each call plans the rotors' thrusts over the next second, by Gauss-Newton steps on a multiple-shooting problem whose
model is the twin. It sees what a network sees: limited errors, and the reference's present derivatives. The first
guess comes from those and not from the last plan, so a command is a function of them, which a student can learn.
It remembers only the reference's filter and, where motors lag, their speeds. It estimates no disturbance, and its
weights are for a drone that is much like its airframe: a motor lag that it is not told of soon makes it unstable.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import casadi
import numpy as np
from scipy.linalg import expm

from quadmimic.control.feedforward import FeedforwardMemory, complete
from quadmimic.control.tracking import Limits, track_yaw
from quadmimic.maths import FLOATS, Maths, limit_length, subtract
from quadmimic.physics import twin
from quadmimic.physics.airframe import GRAVITY, MIN_PHYSICS_RATE, Airframe, substeps
from quadmimic.physics.motors import Motors, motors_under
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import compose, frame, from_euler, heading, normalise, spin, to_body
from quadmimic.physics.state import Reference, RotorSpeeds, State

SYMBOLS = Maths(
    casadi.sqrt, casadi.sin, casadi.cos, casadi.exp, casadi.log, casadi.floor, casadi.atan2, casadi.fmin, casadi.fmax,
    casadi.if_else, rows=FLOATS.rows,
)  # fmt: skip

LIMITS = Limits()  # as far as the networks see
INTERVALS = np.array([0, 1, 1, 2, 2, 3, 5, 7, 10, 14]) / 48  # s; none is shorter than a control period
ITERATIONS = 2
GUESS_DECAY = 0.15  # s, in which the first guess falls from the drone's state onto the path
LEAST_THRUST = 0.02  # of a rotor's at hover; the speed, its root, has no slope at zero
LEAST_LIFT = 0.2 * GRAVITY  # m/s², so that no path is flown upside down
BODY = len(State().flat())  # a node is these numbers, then any lagging rotors' speeds over that of hover


class Weights(NamedTuple):
    """What each error counts for, against a metre of level distance. From benchmarks/mpc_tuning.py, for cf2x."""

    height: float = 5.61
    speed: float = 0.0701
    climb: float = 0.25
    tilt: float = 0.0251
    yaw: float = 0.371
    tilt_rate: float = 0.00132
    yaw_rate: float = 0.0045
    thrust: float = 0.00163  # of each rotor, over that of hover
    near: float = 0.083  # m; past this, distance costs in proportion and not by its square
    foresight: float = 0.219  # s, over which the cost fades, as the extrapolated path grows doubtful
    bending: float = 2.61  # rad/s, at which the path's jerk is taken to swing
    fading: float = 5.43  # 1/s, at which its snap is taken to die away


TUNED = Weights()


class MPC:
    def __init__(self, airframe: Airframe, rate: int, weights: Weights = TUNED) -> None:
        """quadmimic passes `airframe` and `rate` to a class that names them."""
        self.airframe, self.rate, self.weights = airframe, rate, weights
        self.reset()

    def reset(self) -> None:
        self._filter, self._motors = FeedforwardMemory(), Motors(Plant(self.airframe).hover)

    def computeControlFromState(
        self, control_timestep, state, target_pos, target_rpy=(0, 0, 0), target_vel=(0, 0, 0),
        target_rpy_rates=(0, 0, 0), target_acc=(0, 0, 0), target_jerk=(0, 0, 0),
    ):  # fmt: skip
        given = [*target_pos, target_rpy[2], *target_vel, *target_rpy_rates, *target_acc, *target_jerk]
        reference = Reference.of(list(map(float, given)))
        position, quaternion, velocity, rates = (state[each].tolist() for each in np.s_[:3, 3:7, 10:13, 13:16])
        path, self._filter = complete(FLOATS, self._filter, reference, control_timestep)

        # The plan is made from the drone's position and heading.
        axes = frame(quaternion)
        yaw = heading(FLOATS, axes)
        error, yaw_error = subtract(reference.position, position), reference.yaw - yaw
        turned, attitude = frame(_about_z(yaw)), compose(_about_z(-yaw), quaternion)
        slip = limit_length(FLOATS, subtract(velocity, path.velocity), LIMITS.velocity)
        derivatives = (limit_length(FLOATS, error, LIMITS.position), subtract(velocity, slip), *path[1:])
        start = State(
            quaternion=np.copysign(1, attitude[3]) * np.array(attitude),
            velocity=to_body(turned, velocity),
            body_rates=to_body(axes, rates),
        )
        thrusts = _planner(self.airframe, self.rate, self.weights).solve(
            np.array([*start.flat(), *np.divide(self._motors.speeds, self.airframe.hover_rpm)]),
            np.array([to_body(turned, each) for each in derivatives]),
            np.array([track_yaw(FLOATS, LIMITS, yaw_error), reference.yaw_rate]),
        )
        rpm = self.airframe.hover_rpm * np.sqrt(thrusts)
        drive = motors_under(FLOATS, Plant(self.airframe), RotorSpeeds.of(rpm.tolist()), control_timestep)
        self._motors, _ = drive(self._motors, start)
        return rpm, np.array(error), math.remainder(yaw_error, math.tau)


class Planner:
    """The problem for one airframe, rate and set of weights. It keeps nothing between calls, so drones share it."""

    def __init__(self, airframe: Airframe, rate: int, weights: Weights) -> None:
        self.airframe, self.weights, self.rotors = airframe, weights, len(airframe.rotors)
        self.size = BODY + (self.rotors if airframe.motor_lag or airframe.falling_lag else 0)
        self.intervals, self.tick = np.maximum(INTERVALS, 1 / rate), 1 / (rate * substeps(rate))
        self.shares = self.intervals * np.exp(-np.cumsum(self.intervals) / weights.foresight)  # of the cost
        self.effort = np.repeat(weights.thrust**2 * self.shares, self.rotors)
        self.most_thrust = (airframe.max_rpm / airframe.hover_rpm) ** 2
        self._pose, self._linearise = _on_arrays(self._posing()), _on_arrays(self._linearising())
        shapes = {"h": casadi.Sparsity.dense(len(self.effort), len(self.effort))}
        self._solve_boxed = _on_arrays(casadi.conic("step", "daqp", shapes, {"error_on_fail": False}))

    def solve(self, start: np.ndarray, path: np.ndarray, turn: np.ndarray) -> np.ndarray:
        """The first thrusts of the best plan. `path` is position to snap [5, 3]; `turn` is the yaw and its rate."""
        start, count, rotors = start[: self.size], len(self.intervals), self.rotors
        posed = self._pose(start=start, path=path, turn=turn)
        nodes, goals, scales = posed["guess"], posed["goals"], posed["scales"].reshape(count, -1, self.size)
        thrusts = steady = posed["thrusts"].ravel()
        for _ in range(ITERATIONS):
            model = self._linearise(nodes=np.vstack([start, nodes[:-1]]), thrusts=thrusts, intervals=self.intervals)
            slopes, gaps = model["slopes"].reshape(count, self.size, -1), model["ends"] - nodes
            # How each node moves with each thrust. The last column is how it moves as the gaps close.
            moves = np.zeros((count, self.size, len(thrusts) + 1))
            for node in range(count):
                if node:
                    np.dot(slopes[node, :, : self.size], moves[node - 1], out=moves[node])
                moves[node, :, node * rotors : (node + 1) * rotors] = slopes[node, :, self.size :]
                moves[node, :, -1] += gaps[node]
            errors = scales @ moves
            errors[..., -1:] += scales @ (nodes - goals)[..., None]
            errors = errors.reshape(-1, len(thrusts) + 1)
            cost = errors.T @ errors
            change = self._solve_boxed(
                h=(cost[:-1, :-1] + np.diag(self.effort)) / self.effort[0],
                g=(cost[-1, :-1] + self.effort * (thrusts - steady)) / self.effort[0],
                lbx=LEAST_THRUST - thrusts,
                ubx=self.most_thrust - thrusts,
            )["x"].ravel()
            thrusts = np.clip(thrusts + change, LEAST_THRUST, self.most_thrust)
            nodes = nodes + moves @ np.append(change, 1.0)
        return thrusts[:rotors]

    def _posing(self) -> casadi.Function:
        """For each node: where it should be, the matrix that weighs its error, and a first guess."""
        start, path, turn = casadi.SX.sym("start", self.size), casadi.SX.sym("path", 3, 5), casadi.SX.sym("turn", 2)
        w, node = self.weights, casadi.SX.sym("node", self.size)
        far, high = ((1 + casadi.sumsqr(error) / w.near**2) ** -0.25 for error in (path[:2, 0], path[2, 0]))
        offset, columns = start - self._on_path(path, turn, 0.0)[0], []
        for time, interval, share in zip(np.cumsum(self.intervals), self.intervals, self.shares, strict=True):
            goal, thrust = self._on_path(path, turn, time)[0], self._on_path(path, turn, time - interval / 2)[1]
            position, attitude, velocity, rates = _state(node)
            twist = 2 * casadi.vertcat(*compose(_inverse(_state(goal).quaternion), attitude)[:3])
            weighed = math.sqrt(share) * casadi.vertcat(*position, twist, *velocity, *rates) * casadi.vertcat(
                far, far, high * w.height, w.tilt, w.tilt, w.yaw, w.speed, w.speed, w.climb,
                w.tilt_rate, w.tilt_rate, w.yaw_rate,
            )  # fmt: skip
            guess = goal + math.exp(-time / GUESS_DECAY) * offset
            columns.append((goal, casadi.jacobian(weighed, node).T, guess, casadi.repmat(thrust, self.rotors)))
        outputs = dict(zip(("goals", "scales", "guess", "thrusts"), zip(*columns, strict=True), strict=True))
        return _function({"start": start, "path": path, "turn": turn}, outputs)

    def _on_path(self, path: casadi.SX, turn: casadi.SX, time: float) -> tuple[casadi.SX, casadi.SX]:
        """The node that flies the extrapolated path at `time`, and its thrust over the weight."""
        flow = np.eye(5, k=1)
        flow[4, 3:] = -(self.weights.bending**2), -self.weights.fading

        def derivative(order: int, ticks: float = 0.0) -> casadi.SX:
            return path @ expm(flow * (time + ticks * self.tick))[order]

        # In the simulator a velocity is half a physics step old, and an attitude acts a step late.
        velocity, force, yaw = derivative(1, -0.5), casadi.SX.sym("force", 3), casadi.SX.sym("yaw")
        drag = twin.DAMPING * (1 + casadi.norm_2(velocity)) + np.mean(self.airframe.linear_drag[:2])
        x, y, z = casadi.vertsplit(force)
        ahead, left = x * casadi.cos(yaw) + y * casadi.sin(yaw), y * casadi.cos(yaw) - x * casadi.sin(yaw)
        z = casadi.fmax(z + GRAVITY, LEAST_LIFT)
        attitude = from_euler(SYMBOLS, casadi.atan2(-left, casadi.hypot(ahead, z)), casadi.atan2(ahead, z), yaw)
        cause = casadi.vertcat(force, yaw)
        turning = casadi.jtimes(casadi.vertcat(*attitude), cause, casadi.vertcat(derivative(3, 0.5), turn[1]))
        rates = 2 * casadi.vertcat(*compose(_inverse(attitude), casadi.vertsplit(turning))[:3])
        thrust = casadi.fmin(casadi.norm_2(casadi.vertcat(x, y, z)) / GRAVITY, self.most_thrust)
        speeds = casadi.repmat(casadi.sqrt(thrust), self.rotors)
        node = casadi.vertcat(derivative(0), *attitude, velocity, rates, speeds)[: self.size]
        wanted = casadi.vertcat(derivative(2, 1.0) + drag * velocity, turn[0] + turn[1] * time)
        return casadi.substitute([node, thrust], [cause], [wanted])

    def _linearising(self) -> casadi.Function:
        """Where each interval ends, and the slopes of that in its first node and its thrusts."""
        node, thrusts = casadi.SX.sym("node", self.size), casadi.SX.sym("thrusts", self.rotors)
        interval = casadi.SX.sym("interval")
        # One step and two half steps extrapolate to the simulator's many, for a fraction of their work.
        coarse = self._advance(node, thrusts, interval)
        fine = self._advance(self._advance(node, thrusts, interval / 2), thrusts, interval / 2)
        end = fine + (fine - coarse) * (1 - 2 * self.tick / interval)
        outputs = {"ends": [end], "slopes": [casadi.jacobian(end, casadi.vertcat(node, thrusts)).T]}
        return _function({"nodes": node, "thrusts": thrusts, "intervals": interval}, outputs).map(len(self.intervals))

    def _advance(self, node: casadi.SX, thrusts: casadi.SX, seconds: casadi.SX) -> casadi.SX:
        """One physics step of the twin, stretched to `seconds`."""
        plant = Plant(self.airframe, floor=False, speed_factor=math.inf)  # the solver keeps the rotors' limits
        state, hover = _state(node), self.airframe.hover_rpm
        state = state._replace(quaternion=normalise(SYMBOLS, state.quaternion))
        drone = twin.launch(plant, state, speeds=tuple(hover * each for each in casadi.vertsplit(node)[BODY:]))
        drone = drone._replace(old_quaternion=spin(state.quaternion, state.body_rates, -self.tick))
        command = RotorSpeeds.of(casadi.vertsplit(hover * casadi.sqrt(thrusts)))
        drone = twin.step(SYMBOLS, plant, drone, command, MIN_PHYSICS_RATE, periods=seconds * MIN_PHYSICS_RATE)
        return casadi.vertcat(*drone.state.flat(), *(each / hover for each in drone.motors.speeds))[: self.size]


_planner = lru_cache(maxsize=16)(Planner)  # outside the controller, which so stays cheap to copy and to pickle


def _state(node: casadi.SX) -> State:
    return State.of(casadi.vertsplit(node)[:BODY])


def _about_z(yaw: float) -> tuple:
    return from_euler(FLOATS, 0.0, 0.0, yaw)


def _inverse(quaternion: tuple) -> tuple:
    x, y, z, w = quaternion
    return -x, -y, -z, w


def _function(inputs: dict, outputs: dict) -> casadi.Function:
    """Each output is given as a list of parts, which are put side by side."""
    joined = [casadi.densify(casadi.horzcat(*parts)) for parts in outputs.values()]
    return casadi.Function("f", list(inputs.values()), joined, list(inputs), list(outputs), {"cse": True})


def _on_arrays(function: casadi.Function) -> Callable[..., dict[str, np.ndarray]]:
    """Calls without CasADi's conversions, which cost more than the work. NumPy's rows are CasADi's columns."""
    inputs = {name: index for index, name in enumerate(function.name_in())}
    shapes = {name: function.size_out(name)[::-1] for name in function.name_out()}

    def call(**arguments: np.ndarray) -> dict[str, np.ndarray]:
        (buffer, run), results = function.buffer(), {name: np.zeros(shape) for name, shape in shapes.items()}
        for name, values in arguments.items():
            buffer.set_arg(inputs[name], memoryview(values))
        for index, values in enumerate(results.values()):
            buffer.set_res(index, memoryview(values))
        run()
        return results

    return call
