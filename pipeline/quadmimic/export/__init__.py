"""The whole controller as one step with explicit state, in C, ONNX or LiteRT."""

from pathlib import Path

from quadmimic.base.errors import QuadmimicError, unknown
from quadmimic.base.files import check_writable, write_atomically
from quadmimic.control.model import load_model
from quadmimic.export import c, crazyflie, litert, onnx
from quadmimic.export.graph import trace

FORMATS = ("c", "onnx", "litert")


def export(
    source: str | Path, format: str, out: str | Path, hover_pwm: float | None = None, airframe: str | Path | None = None
) -> list[str]:
    """Write the files into the folder `out`, and return what there is to say about them."""
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    wants_glue = hover_pwm is not None or airframe is not None
    if wants_glue and format != "c":
        raise QuadmimicError("--hover-pwm and --airframe are for the Crazyflie's glue, which needs --format c.")
    check_writable(Path(out, "quadmimic"))
    model = load_model(source)
    graph = trace(model)
    notes = [f"One step at {model.design.rate} Hz takes {model.multiply_adds:,} multiply-adds."]
    if format == "c":
        program = c.Program(graph)
        files = program.files(model)
        notes.append(f"Flash: about {program.flash_bytes:,} bytes. RAM: {program.ram_bytes:,} bytes.")
        if wants_glue:
            files |= crazyflie.files(model, hover_pwm, airframe)
        else:
            notes.append("The Crazyflie's glue needs your thrust map: give --hover-pwm or an identified --airframe.")
    elif format == "onnx":
        files = {"quadmimic.onnx": onnx.convert(graph)}
    else:
        files = {"quadmimic.tflite": litert.convert(graph)}
    for name, content in files.items():
        write_atomically(Path(out, name), content, keep_previous=True)
    return [*notes, f"Wrote {', '.join(files)} in {out}."]
