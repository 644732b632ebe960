"""Makes the README's picture: `universal`, told only the layout, loses a motor on four airframes in PyBullet."""

import io
import math
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageSequence

from quadmimic import NNControl
from quadmimic.evaluation.video import FRAMES_PER_SECOND, video_file
from quadmimic.paths.signals import lemniscate
from quadmimic.physics.airframe import load_airframe
from quadmimic.physics.plant import Plant
from quadmimic.simulation.flight import Course, fly, resting_at

DRONES = {
    "hummingbird": "Hummingbird, 500 g",
    "x500": "Holybro X500, 2 kg",
    "f550": "DJI F550, 2.3 kg",
    "octocopter": "Octocopter, 1.2 kg",
}
RATE, FREQUENCY, HEIGHT = 100, 0.1, 2.0  # Hz, Hz and m
SECONDS, LOSS_TIME = 10.0, 4.0  # s
CROP = (50, 25, 480, 290)  # pixels of each video that hold the flight
PICTURE = Path(__file__).parents[1] / "docs/fleet.gif"


def filmed(name):
    airframe, times = load_airframe(name), np.arange(round(SECONDS * RATE)) / RATE
    position = np.column_stack([*lemniscate(times, 1.0, FREQUENCY), np.full(len(times), HEIGHT)])
    targets = np.column_stack([position, np.zeros(len(times)), np.gradient(position, times, axis=0)])
    plant = Plant(airframe, failure_times=(LOSS_TIME, *[math.inf] * (len(airframe.rotors) - 1)))
    course = Course(plant, RATE, resting_at(*position[0], 0.0), targets[..., None])
    flight = fly(NNControl(airframe=airframe.layout_alone()), course)
    print(f"{name}: strayed {flight.distance[times >= LOSS_TIME].max():.2f} m; crashed: {flight.crashed[0]}")
    with Image.open(io.BytesIO(video_file(flight, PICTURE))) as video:
        return [frame.convert("RGB").crop(CROP) for frame in ImageSequence.Iterator(video)]


films = list(map(filmed, DRONES))
(width, height), frames, font = films[0][0].size, [], ImageFont.load_default(15)
for number, panels in enumerate(zip(*films, strict=True)):
    frame = Image.new("RGB", (2 * width, 2 * height), "white")
    for index, (panel, title) in enumerate(zip(panels, DRONES.values(), strict=True)):
        left, top = index % 2 * width, index // 2 * height
        frame.paste(panel, (left, top))
        ImageDraw.Draw(frame).text((left + 8, top + 4), title, "black", font)
        if number >= LOSS_TIME * FRAMES_PER_SECOND:
            ImageDraw.Draw(frame).text((left + 8, top + 22), "One motor is dead", "firebrick", font)
    frames.append(frame)
palette = frames[-1].quantize(48)
first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
first.save(PICTURE, save_all=True, append_images=rest, duration=1000 // FRAMES_PER_SECOND, loop=0)
