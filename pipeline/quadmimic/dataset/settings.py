"""The `[dataset]` section of a recipe."""

from dataclasses import dataclass

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option
from quadmimic.dataset.store import MAX_ROWS
from quadmimic.paths.signals import FAMILIES
from quadmimic.simulation.simulators import SIMULATORS


@dataclass(frozen=True)
class DatasetSettings(Settings):
    seed: int = option(0, "the same seed gives the same data", high=2**32 - 1)
    airframe: str = option("cf2x", "a shipped name, or a TOML or URDF file")
    rate: int = option(48, "Hz, of the controller", 25, 500)
    teacher: str = option("smooth", "smooth, dslpid, geometric, a model, or package.module:Class")
    simulator: str = option("twin", "where the flights are flown", choices=SIMULATORS)
    flights: int = option(168, "how many to keep", 3, 20_000)
    durations: tuple[float, ...] = option((100.0, 50.0, 20.0, 15.0), "s, the paper's Table 9", 3, 3600)
    duration_shares: tuple[float, ...] = option((104.0, 38.0, 22.0, 4.0), "how common each duration is", 1e-6)
    signals: tuple[str, ...] = option(tuple(FAMILIES), "drawn as often as in Table 10", choices=tuple(FAMILIES))
    fast_paths: float = option(0.5, "share of flights, for a teacher that takes the target's acceleration", 0, 1)
    amplitudes: tuple[float, float, float, float] = option((0.8, 0.8, 0.8, 1.2), "m or rad: x, y, z, yaw", 0, 20)
    disturbance: float = option(1.0, "size of pushes and of offsets to the measured state; 0 is none", 0, 10)
    command_noise: float = option(0.01, "at most, as a fraction of hover speed; labels have none", 0, 0.2)
    workers: int = option(0, "processes for a dataset of several shards; 0 is one a core", 0, 256)

    def check(self) -> None:
        if not self.durations or len(self.durations) != len(self.duration_shares):
            raise QuadmimicError("durations and duration_shares must have the same length, of at least 1.")
        if not self.signals:
            raise QuadmimicError("signals must name at least one family.")
        seconds = sum(d * s for d, s in zip(self.durations, self.duration_shares, strict=True))
        rows = self.flights * self.rate * seconds / sum(self.duration_shares)
        if rows > 0.95 * MAX_ROWS:
            raise QuadmimicError(
                f"That is {rows:,.0f} rows, and the limit is {0.95 * MAX_ROWS:,.0f}. Ask for fewer or shorter flights."
            )
