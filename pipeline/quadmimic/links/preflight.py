"""The checks before a flight, and the airframe that they let us tell a controller of."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.links.autopilots import LAYOUTS_BY_TYPE, Autopilot, Change, Setup
from quadmimic.links.connection import Connection
from quadmimic.links.vehicle import STATE_RATE, Vehicle
from quadmimic.physics.airframe import Airframe

ESTIMATOR_TIMEOUT = 60.0  # s; a simulator that has just started takes 40
MEASURING_TIME = 1.0  # s
LEAST_STATE_RATE = 30  # Hz
MAX_LATENCY = 0.085  # s: a link of 80 ms, and our own step
RATE_LOOP_LAG = 0.1  # s, of a stock rate loop with its motors
MAX_UNSEEN_RATE = 0.4  # rad/s by which it may change a rate within the latency, where a prediction is all we have
AUTHORITY = (40.0, 40.0, 2.0)  # rad/s² that such a loop gives before it saturates, on all but the largest drones
STRONG_VIBRATION, SHAKEN_AUTHORITY = 0.008, 10.0  # m²/s³, and the rad/s² that then rock it by under 10°/s
STRAIGHT = (0.0, 1.0, 0.0)  # the thrust curve of a command that is in proportion to the force

logger = logging.getLogger(__name__)


def refuse_unsafe(autopilot: Autopilot, changes: list[Change]) -> None:
    if changes:
        lines = "\n".join(f"  {_line(each.name, each.value):<32}# is {each.was:g}: {each.reason}" for each in changes)
        raise QuadmimicError(
            f"{autopilot.name} is not set up to fly safely on thrust and body rates. Set these, or give "
            f"--set-parameters (set_parameters=True) to have them set for this flight and put back after it:\n{lines}"
        )


@contextmanager
def changed(connection: Connection, change: Change) -> Iterator[None]:
    """A parameter has its new value within this block."""
    try:
        if not connection.write_parameter(change.name, change.value):
            raise QuadmimicError(f"The autopilot did not accept `{_line(change.name, change.value)}`.")
        logger.info("Set %s to %g for this flight. It was %g.", change.name, change.value, change.was)
        yield
    finally:
        is_restored = False
        try:
            is_restored = connection.write_parameter(change.name, change.was)
        finally:
            if not is_restored:
                logger.warning("%s could not be put back. Run: %s", change.name, _line(change.name, change.was))


def wait_for_estimate(connection: Connection, vehicle: Vehicle) -> None:
    def is_ready() -> bool:
        return not vehicle.missing_messages() and vehicle.has_estimate

    if connection.until(is_ready, MEASURING_TIME):
        return
    logger.info("Waiting up to %g s for the autopilot's estimator.", ESTIMATOR_TIMEOUT)
    if not connection.until(is_ready, ESTIMATOR_TIMEOUT):
        missing = ", ".join(vehicle.missing_messages())
        raise QuadmimicError(
            f"The autopilot's estimator is not ready: {f'it sends no {missing}' if missing else 'it has no position'}. "
            "It needs a GPS fix, motion capture or odometry."
        )


def measure_link(connection: Connection, vehicle: Vehicle) -> None:
    """A link that is too slow or too late to fly on is refused."""
    started, states = connection.now(), 0
    while connection.since(started).clock < MEASURING_TIME or connection.latency is None:
        if connection.since(started).wall > 10 * MEASURING_TIME:
            raise QuadmimicError("The link's latency cannot be measured: the state stopped, or TIMESYNC is unanswered.")
        connection.poll()
        states += vehicle.take_new_state() is not None
    rate, latency = states / connection.since(started).clock, connection.latency
    remedy = "Use USB, Ethernet or a serial line of 921,600 baud from a computer on board, and not a telemetry radio."
    if rate < LEAST_STATE_RATE:
        raise QuadmimicError(
            f"The state arrives at {rate:.0f} Hz. We ask for {STATE_RATE}, and need {LEAST_STATE_RATE}. {remedy}"
        )
    if latency > MAX_LATENCY:
        raise QuadmimicError(
            f"The link's latency is {1000 * latency:.0f} ms, and the most is {1000 * MAX_LATENCY:.0f}. {remedy}"
        )
    logger.info("The state arrives at %.0f Hz, with a latency of %.0f ms.", rate, 1000 * latency)


def as_commanded(connection: Connection, setup: Setup, stated: Airframe | None, vibration: float) -> Airframe:
    """The drone as it answers our commands: no quicker than the link, the autopilot and the vibration allow.

    A controller sets its gains by the authority that it is told of. `vibration` is a `Vibration.density`.
    """
    layout = setup.layout or (stated.layout if stated else LAYOUTS_BY_TYPE[connection.latest["HEARTBEAT"].type])
    if layout is None:
        raise QuadmimicError("The autopilot's parameters give no layout that we know. Give an airframe file.")
    authority, lag, keys = np.minimum(AUTHORITY, setup.slew_limits), RATE_LOOP_LAG, {}
    authority = np.minimum(authority, MAX_UNSEEN_RATE / max(connection.latency or 0.0, 1e-3))
    authority = np.minimum(authority, SHAKEN_AUTHORITY / np.clip(vibration / STRONG_VIBRATION, 1e-3, 1.0))
    if stated:
        if len(stated.rotors) != len(layout.rotors):
            raise QuadmimicError(
                f"The airframe {stated.name} has {len(stated.rotors)} rotors, and the autopilot {len(layout.rotors)}. "
                "Leave the airframe out: the autopilot's parameters are enough."
            )
        authority, lag = np.minimum(authority, stated.authority), max(lag, stated.motor_lag)
        keys = {"linear_drag": stated.linear_drag}
    return Airframe.of_layout(
        layout, name="autopilot", hover_throttle=setup.hover_thrust, thrust_curve=STRAIGHT,
        tilt_authority=authority[:2].tolist(), yaw_authority=float(authority[2]),
        motor_lag=lag + setup.command_lag, **keys,
    )  # fmt: skip


def _line(name: str, value: float) -> str:
    """As PX4's shell and MAVProxy both take it."""
    return f"param set {name} {value:g}"
