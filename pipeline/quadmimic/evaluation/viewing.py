"""Looking at one flight: a plot, a log and a video, none of which needs a display."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, ImageColor

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.files import write_atomically
from quadmimic.control.features import TARGETS
from quadmimic.evaluation import metrics, plots
from quadmimic.evaluation.suite import make_rigs
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import frame, to_world
from quadmimic.physics.state import State
from quadmimic.simulation.flight import AXES, Course, FlightRecord, fly, resting_at
from quadmimic.simulation.trajectories import load_trajectory

FRAMES_PER_SECOND, MAX_FRAMES = 20, 600  # a longer flight is played faster
VIDEO_SUFFIXES = (".gif", ".mp4")
STATE_COLUMNS = ("x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "p", "q", "r")


def fly_along(
    controller: object,
    trajectory: str | Path = "lemniscate",
    seconds: float | None = None,
    seed: int = 0,
    gui: bool = False,
    airframe: str | Path | None = None,
    rate: int | None = None,
) -> FlightRecord:
    """One flight in PyBullet, from rest at the first target."""
    (rig,) = make_rigs(controller, airframe, rate).values()
    targets = load_trajectory(trajectory, rig.rate, seconds, seed)[..., None]
    x, y, z, yaw = targets[0, :4]
    start = resting_at(x, y, np.maximum(z, rig.airframe.body_height / 2 + 1e-3), yaw)
    return fly(rig.controller, Course(Plant(rig.airframe), rig.rate, start, targets), gui=gui)


def summary(flight: FlightRecord) -> str:
    flown = f"Flew {len(flight.states) / flight.rate:.1f} s"
    if flight.crashed[0] or flight.lost[0]:
        return f"{flown}, and {'crashed' if flight.crashed[0] else 'lost the target'}."
    effort = metrics.effort(flight.commands, flight.airframe.hover_rpm)
    errors = f"RMSE {metrics.rms(flight.distance):.4f} m, largest error {flight.distance.max():.4f} m"
    return f"{flown}: {errors}, Q {effort:.0f} rpm."


def write_log(flight: FlightRecord, path: Path) -> None:
    """A CSV that `quadmimic import` reads."""
    names = ["t", *STATE_COLUMNS, *TARGETS, *(f"rpm_{rotor}" for rotor in range(flight.commands.shape[1]))]
    values = np.column_stack(
        [flight.times, flight.states[..., 0], flight.targets[:, : len(TARGETS), 0], flight.commands[..., 0]]
    )
    write_atomically(path, pd.DataFrame(values, columns=names).to_csv(index=False, float_format="%.9g"))


def write_plot(flight: FlightRecord, name: str, path: Path) -> None:
    times, pose = flight.times, flight.targets[:, :4, 0] - flight.errors[..., 0]
    titles = [f"{axis} ({'rad' if axis == 'yaw' else 'm'})" for axis in AXES]
    curves = {title: (times, pose[:, axis]) for axis, title in enumerate(titles)}
    targets = {title: (times, flight.targets[:, axis, 0]) for axis, title in enumerate(titles)}
    curves |= {f"motor {rotor} (rpm)": (times, rpm) for rotor, rpm in enumerate(flight.commands[..., 0].T)}
    write_atomically(path, plots.panels({name: curves}, ("time (s)", ""), targets))


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise QuadmimicError(f"A video's name must end in .gif or .mp4, and {path.name} does not.")


def write_video(flight: FlightRecord, path: Path) -> None:
    check_video_name(path)
    frames = _frames(flight)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "video" + path.suffix.lower())
        if scratch.suffix == ".gif":
            palette = _palette()
            first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
            first.save(scratch, save_all=True, append_images=rest, duration=1000 // FRAMES_PER_SECOND, loop=0)
        else:
            first = next(frames)
            writer = imageio_ffmpeg.write_frames(str(scratch), first.size, fps=FRAMES_PER_SECOND)
            for content in (None, first.tobytes(), *(each.tobytes() for each in frames)):
                writer.send(content)
            writer.close()
        write_atomically(path, scratch.read_bytes())


def _palette() -> Image.Image:
    """Shades of the three inks on white. One palette for every frame keeps a GIF small."""
    shades = [np.linspace((255, 255, 255), ImageColor.getrgb(ink), 20) for ink in ("black", *plots.COLOURS[:2])]
    return Image.fromarray(np.array(shades, np.uint8)).quantize(60)


def _frames(flight: FlightRecord) -> Iterator[Image.Image]:
    states, targets = flight.states[..., 0], flight.targets[:, :3, 0]
    reach = max(np.ptp(targets, axis=0).max(), 0.5)
    count = min(MAX_FRAMES, max(2, round(FRAMES_PER_SECOND * len(states) / flight.rate)))
    # The drone is drawn at a twelfth of the scene, however small it is.
    arms = np.array(flight.airframe.rotors) * reach / 12 / np.abs(flight.airframe.rotors).max() / 1.4
    with plots.figure(4.8, 3.2) as figure:
        canvas, axes = FigureCanvasAgg(figure), figure.add_subplot(projection="3d")
        low, high = targets.min(axis=0) - reach / 6, targets.max(axis=0) + reach / 6
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]), xlabel="x (m)", ylabel="y (m)")
        axes.set_box_aspect(high - low, zoom=1.1)
        axes.locator_params(nbins=3)
        axes.plot(*targets.T, color="#999999", lw=1)
        trail = axes.plot([], [], [], color=plots.COLOURS[0], lw=2, animated=True)[0]
        drone = axes.plot([], [], [], "-o", color=plots.COLOURS[1], lw=2, ms=5, markevery=2, animated=True)[0]
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
        for step in np.linspace(0, len(states) - 1, count).round().astype(int):
            state = State.of(states[step])
            tips = np.array(to_world(frame(state.quaternion), (arms[:, 0], arms[:, 1], 0.0)))
            spokes = np.stack([tips, 0 * tips], axis=-1).reshape(3, -1)
            trail.set_data_3d(*states[max(0, step - flight.rate) : step + 1, :3].T)
            drone.set_data_3d(*(spokes + states[step, :3, None]))
            canvas.restore_region(background)
            axes.draw_artist(trail)
            axes.draw_artist(drone)
            yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
