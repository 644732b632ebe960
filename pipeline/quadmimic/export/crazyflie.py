"""The glue between the C export and the Crazyflie firmware's out-of-tree controller."""

from pathlib import Path

import numpy as np

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.model import Model
from quadmimic.export.c import render
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.pwm import CRAZYFLIE_PWM

HOVER_PWM_RANGE = (10_000, 62_000)  # above this, too little is left to steer with


def files(model: Model, hover_pwm: float | None, airframe: str | Path | None) -> dict[str, str]:
    """The thrust map is a line from PWM to rotor speed, fixed by the PWM of hover and that of no speed."""
    cf2x, trained = load_airframe("cf2x"), model.design.airframe
    if trained.spins != cf2x.spins or not np.array_equal(np.sign(trained.rotors), np.sign(cf2x.rotors)):
        raise QuadmimicError("The Crazyflie's glue needs a model whose rotors lie and spin as those of cf2x do.")
    if hover_pwm is not None and airframe is not None:
        raise QuadmimicError("Give the thrust map once: either --hover-pwm or --airframe.")
    if hover_pwm is not None:
        idle = CRAZYFLIE_PWM.at_zero / cf2x.hover_rpm  # the stock curve, stretched to hover at the given PWM
    else:
        assert airframe is not None
        identified = load_airframe(airframe)
        at_zero, per_count = identified.pwm_to_rpm
        if per_count <= 0:
            raise QuadmimicError(
                f"{airframe} has no thrust map (pwm_to_rpm). Run `quadmimic identify` on logs with motor PWM, "
                "or give --hover-pwm."
            )
        hover_pwm, idle = (identified.hover_rpm - at_zero) / per_count, at_zero / identified.hover_rpm
    if not HOVER_PWM_RANGE[0] <= hover_pwm <= HOVER_PWM_RANGE[1]:
        raise QuadmimicError(
            f"The hover PWM must be from {HOVER_PWM_RANGE[0]:,} to {HOVER_PWM_RANGE[1]:,}, not {hover_pwm:,.6g}. "
            "It is the mean of the logged motor.m1 to motor.m4 in a steady hover."
        )
    # The glue has a folder of its own, so that `cc *.c` still builds the self-test.
    names = ("crazyflie/controller_quadmimic.c", "Makefile", "Kbuild", "oot-config")
    return {name: render(Path(name).name, hover_pwm=hover_pwm, idle=idle) for name in names}
