"""The whole controller as one step with explicit state, in C, ONNX or LiteRT."""

import math
from collections.abc import Mapping
from pathlib import Path

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.files import check_outputs, digest, locking_outputs, write_outputs
from quadmimic.control.geometric.schedule import LONGEST_PERIOD, SHORTEST_PERIOD
from quadmimic.control.neural.controller import NNControl
from quadmimic.control.neural.model import FAILED, CorrectingDesign, Design, DirectDesign, Model, load_model
from quadmimic.export import c, crazyflie, litert, onnx
from quadmimic.export.graph import trace
from quadmimic.export.origin import START_RANGE
from quadmimic.export.program import Program
from quadmimic.paths.limits import Limits
from quadmimic.physics.airframe import Airframe, load_airframe

FILES = {"c": c.FILES, "onnx": ("quadmimic.onnx",), "litert": ("quadmimic.tflite",)}
DEFAULT_RATE = 100  # Hz, of a model that has none of its own


@locking_outputs()
def export(
    source: str | Path | Model,
    format: str,
    out: str | Path,
    hover_pwm: float | None = None,
    airframe: str | Path | None = None,
    rate: int | None = None,
    output: str = "rpm",
    full_target: bool = False,
    limits: Limits | None = None,
) -> list[str]:
    """Write the files into the folder `out`, and return what there is to say about them.

    `airframe` is the drone that `universal` is to fly. A model with its own takes only the thrust map from it.
    """
    if format not in FILES:
        raise unknown("format", format, FILES)
    model = source if isinstance(source, Model) else load_model(source)
    if model.failed:
        raise QuadmimicError(FAILED)
    design, drone = model.design, None if airframe is None else load_airframe(airframe)
    rate, hover_pwm = _checked_rate(design, rate), _hover_pwm_for_glue(design, format, hover_pwm, drone)
    names = (*FILES[format], *(crazyflie.FILES if hover_pwm else ()))
    check_outputs([Path(out, name) for name in names], inputs=[source, airframe])

    flown = crazyflie.as_flown(drone, output) if hover_pwm else drone
    controller = NNControl(model, airframe=flown if design.any_airframe else None, output=output, limits=limits)
    graph = trace(controller, rate, True) if format == "c" else trace(controller, rate, full_target, START_RANGE)
    notes = [f"One step for {graph.airframe.name} at {rate} Hz takes {graph.multiply_adds:,} multiply-adds."]
    files: Mapping[str, str | bytes]
    outdated: list[Path] = []
    if format == "c":
        program = Program(graph)
        glue = crazyflie.files(program, hover_pwm, drone) if hover_pwm else {}
        files = c.files(program, digest(model.content)) | glue
        notes.append(f"Flash: about {program.flash_bytes:,} bytes. RAM: {program.ram_bytes:,} bytes.")
        if glue:
            platform = crazyflie.platform_of(flown or graph.airframe).name
            notes.append(f"A fresh `make` uses {platform}_defconfig. The Brushless is cf21bl, and the others cf2.")
        if not glue and crazyflie.is_crazyflie(graph.airframe):
            notes.append("The Crazyflie's glue needs your thrust map: give --hover-pwm or an identified --airframe.")
        if not glue and Path(out, crazyflie.GLUE).exists():  # it would build the new network, which has had no trial
            outdated = [Path(out, name) for name in crazyflie.FILES]
    else:
        files = {names[0]: (onnx if format == "onnx" else litert).convert(graph)}
    write_outputs({Path(out, name): content for name, content in files.items()}, outdated)
    return [*notes, f"Wrote {', '.join(files)} in {out}."]


def _checked_rate(design: Design, rate: int | None) -> int:
    if not design.streaming:
        raise QuadmimicError(
            f"A paper-recipe model cannot be exported: it runs afresh on {design.window} steps for every "
            'command, so it has no one step with a state. Train it with labels = "every_step".'
        )
    if rate is None:
        rate = DEFAULT_RATE if design.any_airframe else design.rate
    slowest, fastest = round(1 / LONGEST_PERIOD), round(1 / SHORTEST_PERIOD)
    if isinstance(design, DirectDesign) and rate != design.rate:
        raise QuadmimicError(f"This model steps at {design.rate} Hz alone. Leave out --rate, or export `universal`.")
    if isinstance(design, CorrectingDesign) and not slowest <= rate <= fastest:
        ticks = math.ceil(rate / fastest)
        remedy = f" Export for {rate / ticks:.0f} and hold each command for {ticks} ticks." if ticks > 1 else ""
        raise QuadmimicError(f"This model steps at {slowest} to {fastest} Hz, not {rate}.{remedy}")
    return rate


def _hover_pwm_for_glue(design: Design, format: str, given: float | None, drone: Airframe | None) -> float | None:
    """None where the Crazyflie's glue is not wanted."""
    is_asked_for = given is not None or (drone is not None and not design.any_airframe)
    if is_asked_for and format != "c":
        option = "--airframe, with a model that has its own," if given is None else "--hover-pwm"
        raise QuadmimicError(f"{option} is for the Crazyflie's glue, which needs --format c.")
    if not is_asked_for and not (format == "c" and drone and crazyflie.is_crazyflie(drone)):
        return None
    hover_pwm = crazyflie.find_hover_pwm(given, drone)
    if is_asked_for and drone and hover_pwm is None:
        raise QuadmimicError(
            f"This model flies {design.airframe.name}, and `universal` any. With it, --airframe is for the Crazyflie's "
            f"glue, and {drone.name} has no thrust map (pwm_to_rpm). Run `quadmimic identify`, or give --hover-pwm."
        )
    return hover_pwm
