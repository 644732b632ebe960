"""Makes the README's picture: `universal` on the lemniscate, on four airframes side by side."""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageSequence

DRONES = {
    "crazyflie21": "Crazyflie 2.1, 31 g",
    "arpl_racer": "Racer, 782 g",
    "f550": "DJI F550, 2.3 kg",
    "octocopter": "Octocopter, 1.2 kg",
}
CROP = (50, 25, 480, 290)  # pixels of each video that hold the flight
LAP_FRAMES = 100  # the second lap is shown


def second_lap(airframe, folder):
    path = Path(folder, f"{airframe}.gif")
    flight = ["fly", "universal", "lemniscate", f"--airframe={airframe}", "--rate=100", f"--video={path}"]
    subprocess.run([sys.executable, "-m", "quadmimic", *flight], check=True)
    with Image.open(path) as video:
        return [frame.convert("RGB").crop(CROP) for frame in ImageSequence.Iterator(video)][-LAP_FRAMES:]


with tempfile.TemporaryDirectory() as folder:
    laps = [second_lap(airframe, folder) for airframe in DRONES]
(width, height), frames = laps[0][0].size, []
for panels in zip(*laps, strict=True):
    frame = Image.new("RGB", (2 * width, 2 * height), "white")
    for index, (panel, title) in enumerate(zip(panels, DRONES.values(), strict=True)):
        left, top = index % 2 * width, index // 2 * height
        frame.paste(panel, (left, top))
        ImageDraw.Draw(frame).text((left + 8, top + 4), title, "black", ImageFont.load_default(15))
    frames.append(frame)
palette = frames[0].quantize(48)
first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
first.save(Path(__file__).parents[1] / "docs/fleet.gif", save_all=True, append_images=rest, duration=50, loop=0)
