"""One flight along a path, and what to say of it."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from quadmimic.control.foreign import AnyController
from quadmimic.control.geometric.controller import GeometricControl
from quadmimic.control.geometric.law import Geometric
from quadmimic.control.interface import Controller
from quadmimic.control.neural.controller import NNControl
from quadmimic.evaluation import metrics
from quadmimic.evaluation.lineup import airframe_warnings, make_rigs
from quadmimic.evaluation.scenario import Rig
from quadmimic.paths import Trajectory, plan_trajectory
from quadmimic.paths.limits import Limits
from quadmimic.paths.route import DEFAULT_DRAG
from quadmimic.paths.timed_path import Routing
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.plant import Plant
from quadmimic.physics.state import Reference
from quadmimic.simulation.flight import LOST_DISTANCE, Course, FlightRecord, fly, resting_at

LOOK_BACK = 2.0  # s before a failure, in which its cause is sought
JUMP = 0.5  # m in one control step
FLYING_START = 2.0  # m/s
STATUS_RATE, WEAK = 10, 0.7  # Hz at which the status is read; and the health below which a rotor is reported


def fly_along(
    controller: object,
    path: str | Path = "lemniscate",
    seconds: float | None = None,
    seed: int = 0,
    gui: bool = False,
    drone: str | None = None,
    say: Callable[[str], object] = lambda _: None,
    routing: Routing | None = None,
    **rig_options: Any,
) -> FlightRecord:
    """One flight in PyBullet, from rest at the first target. `say` gets the notices, and then how it went."""
    ((name, rig),) = make_rigs(controller, **rig_options).items()
    routing = replace(routing or Routing(), drag=max(DEFAULT_DRAG, *rig.airframe.linear_drag))
    trajectory = plan_trajectory(path, rig.rate, seconds, seed, drone, routing)
    for note in (*airframe_warnings(name, rig), *trajectory.notes):
        say(note)
    limited = rig.controller if routing.limits == Limits() else _within(rig.controller, routing.limits)
    if limited is None:
        say(f"{name} cannot take limits, so only its path keeps to them. `universal` and `geometric` can.")
    targets = trajectory.targets[..., None]
    x, y, z, yaw = targets[0, :4]
    start = resting_at(x, y, np.maximum(z, rig.airframe.body_height / 2 + 1e-3), yaw)
    course = Course(Plant(rig.airframe), rig.rate, start, targets, status_steps=math.ceil(rig.rate / STATUS_RATE))
    flight = fly(limited or rig.controller, course, gui=gui)
    for note in _faults_found(flight):
        say(note)
    say(_failure(flight, trajectory, rig) if failed(flight) else _scores(flight, trajectory.scored_steps))
    return flight


def _within(controller: AnyController, limits: Limits) -> Controller | None:
    """The same controller with these limits, or None if it cannot take them."""
    if type(controller) is NNControl and isinstance(controller.law, Geometric):
        return NNControl(controller.model, airframe=controller.airframe, output=controller.output, limits=limits)
    return controller.for_airframe(controller.airframe, limits) if type(controller) is GeometricControl else None


def _faults_found(flight: FlightRecord) -> list[str]:
    """What the controller found to be wrong with its drone, before any crash."""
    if flight.findings is None:
        return []
    times, health, miswired = flight.findings
    last = np.searchsorted(times, flight.crash_step[0] / flight.rate) - 1 if flight.crashed[0] else len(times) - 1
    if miswired[: last + 1].any():
        return [
            f"The drone turned against its commands from {times[miswired.argmax()]:.1f} s: its spins or motor order "
            "are not those that the controller was given. `quadmimic info` shows an airframe's."
        ]
    return [
        f"Rotor {rotor}, counting from 0, seemed to give only {share:.0%} of its thrust."
        for rotor, share in enumerate(health[max(last, 0), :, 0])
        if share < WEAK
    ]


def failed(flight: FlightRecord) -> bool:
    return bool(flight.crashed[0] or flight.lost[0])


def _scores(flight: FlightRecord, steps: int) -> str:
    path = flight.only(0, steps)
    # A drone that stands on the floor is as near to a target there as it can be.
    reachable = flight.targets[:, :3, 0].clip(min=(-np.inf, -np.inf, flight.airframe.body_height / 2))
    distance = np.linalg.norm(reachable - flight.states[:, :3, 0], axis=1)
    text = (
        f"Flew {steps / flight.rate:.1f} s: RMSE {metrics.rms(distance[:steps]):.4f} m, largest error "
        f"{distance[:steps].max():.4f} m, yaw RMSE {np.degrees(metrics.rms(path.errors[:, 3])):.2f}°, "
        f"Q {metrics.effort(path.commands, flight.airframe.hover_rpm):.0f} rpm.\n"
        f"Greatest speed {np.linalg.norm(flight.state.velocity, axis=0).max():.2f} m/s, "
        f"greatest tilt {flight.tilt.max():.1f}°."
    )
    if (held := (len(flight.states) - steps) / flight.rate) > 0.05:
        text += f"\nThen held the last point for {held:.1f} s, unscored, and ended {distance[-1]:.4f} m away."
    return text


def _failure(flight: FlightRecord, trajectory: Trajectory, rig: Rig) -> str:
    distance = flight.distance[:, 0]
    near = np.flatnonzero(distance <= LOST_DISTANCE)
    last_near = int(near[-1]) if len(near) else 0
    if flight.crashed[0]:
        step = int(flight.crash_step[0])
        what = f"The drone crashed at {step / flight.rate:.2f} s of {len(distance) / flight.rate:.1f} s."
    else:
        step = last_near
        what = f"The drone lost the target at {step / flight.rate:.2f} s, and ended {distance[-1]:.1f} m from it."
    return f"{what} {_hint(flight, trajectory, rig, step)}"


def _hint(flight: FlightRecord, trajectory: Trajectory, rig: Rig, step: int) -> str:
    """The likeliest cause of a failure at `step`."""
    begin = max(0, step - round(LOOK_BACK * flight.rate))
    lately = Reference.of(trajectory.targets[begin : step + 2].T)
    speed = np.linalg.norm(lately.velocity, axis=0)
    thrust = np.linalg.norm(np.add(np.transpose(lately.acceleration), (0, 0, GRAVITY)), axis=1).max() / GRAVITY
    available = (rig.airframe.max_rpm / rig.airframe.hover_rpm) ** 2
    if not np.isfinite(flight.commands[: step + 1]).all():
        return "The controller's command was not finite."
    if airframe_warnings("", rig):
        return "It was made for another airframe: train one for this, or fly `universal`."
    if thrust > available:
        return f"The path asks for {thrust:.1f} g of thrust, and the drone has {available:.1f} g. Slow it down."
    if (jump := np.linalg.norm(np.diff(lately.position), axis=0).max(initial=0)) > JUMP:
        return f"The target jumps by {jump:.1f} m. Give it time to get there."
    if begin == 0 and speed[0] > FLYING_START:
        return f"The path starts at {speed[0]:.1f} m/s, and the drone at rest. Let it speed up gradually."
    if begin < trajectory.scored_steps <= step and speed.max() > FLYING_START:
        return "The path ends at speed, and its target then stops dead. Leave out --seconds, or slow its end."
    if (height := lately.position[2].min()) < 2 * rig.airframe.body_radius + 0.1:
        return f"The target is only {height:.2f} m up, and moves at up to {speed.max():.1f} m/s. Raise or slow it."
    return f"The target moves at up to {speed.max():.1f} m/s. Slow it, or try another controller; --plot shows more."
