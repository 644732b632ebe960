"""One flight as a GIF or an MP4, which needs no display."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, ImageColor

from quadmimic.base import figures
from quadmimic.evaluation.palette import COLOURS
from quadmimic.physics.rotations import frame, to_world
from quadmimic.physics.state import State
from quadmimic.simulation.flight import FlightRecord

FRAMES_PER_SECOND, MAX_FRAMES = 20, 600  # a longer flight is played faster


def video_file(flight: FlightRecord, path: Path) -> bytes:
    frames = _frames(flight)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "video" + (path.suffix.lower() or ".gif"))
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
        return scratch.read_bytes()


def _palette() -> Image.Image:
    """Shades of the three inks on white. One palette for every frame keeps a GIF small."""
    shades = [np.linspace((255, 255, 255), ImageColor.getrgb(ink), 20) for ink in ("black", *COLOURS[:2])]
    return Image.fromarray(np.array(shades, np.uint8)).quantize(60)


def _frames(flight: FlightRecord) -> Iterator[Image.Image]:
    states, targets = flight.states[..., 0], flight.targets[:, :3, 0]
    reach = max(np.ptp(targets, axis=0).max(), 0.5)
    count = min(MAX_FRAMES, max(2, round(FRAMES_PER_SECOND * len(states) / flight.rate)))
    # The drone is drawn at a twelfth of the scene, however small it is.
    arms = np.array(flight.airframe.rotors) * reach / 12 / np.abs(flight.airframe.rotors).max() / 1.4
    with figures.figure(4.8, 3.2) as figure:
        canvas, axes = FigureCanvasAgg(figure), figure.add_subplot(projection="3d")
        low, high = targets.min(axis=0) - reach / 6, targets.max(axis=0) + reach / 6
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]), xlabel="x (m)", ylabel="y (m)")
        axes.set_box_aspect(high - low, zoom=1.1)
        axes.locator_params(nbins=3)
        axes.plot(*targets.T, color="#999999", lw=1)
        trail = axes.plot([], [], [], color=COLOURS[0], lw=2, animated=True)[0]
        drone = axes.plot([], [], [], "-o", color=COLOURS[1], lw=2, ms=5, markevery=2, animated=True)[0]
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
