"""The `[finetune]` section of a recipe."""

from dataclasses import dataclass

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option
from quadmimic.simulation.randomisation import Envelope

EXTRA_FEATURES = ("last_command", "target_acceleration")


@dataclass(frozen=True)
class Objective(Settings):
    """Weights of the terms. Errors are measured as shares of the step that caused them."""

    error: float = option(1.0, "time-weighted squared error, as in ITSE")
    settling: float = option(0.3, "time-weighted absolute error, which removes the last millimetres")
    overshoot: float = option(1.0, "going past a step's target")
    effort: float = option(0.2, "distance of the commands from hover, as in Q")
    smoothness: float = option(0.05, "squared change of the commands")
    tilt: float = option(0.05, "leaning past 60°")
    sinking: float = option(0.3, "dropping below both the start and the target")
    speeding: float = option(0.6, "nearing a far target faster than the drone can see or stop")
    memory: float = option(0.5, "an LSTM's memory not fading by itself")
    axes: tuple[float, float, float, float] = option((1.0, 1.0, 3.0, 3.0), "of x, y, z and yaw, in the first three")


@dataclass(frozen=True)
class Tasks(Settings):
    steps: float = option(0.6, "share of flights that take steps of every size")
    paths: float = option(0.25, "share that follow smooth, fast paths")
    upsets: float = option(0.15, "share that start tumbling at any attitude")
    path_acceleration: float = option(16.0, "m/s², about the most that a path asks for", 0, 100)
    uneven_calls: float = option(0.1, "share whose controller is called at a rate that is no multiple of its own", 0, 1)
    randomised: float = option(0.85, "share whose drone is drawn from the envelope", 0, 1)

    def check(self) -> None:
        if self.steps + self.paths + self.upsets == 0:
            raise QuadmimicError("One of steps, paths and upsets must be above 0.")


@dataclass(frozen=True)
class Finetuning(Settings):
    seed: int = option(0, "of the flights", high=2**31 - 1)
    updates: int = option(8000, "gradient steps", 1, 1e7)
    gain_updates: int = option(4000, "steps when the model is DSLPID, by paired random probes", 1, 1e7)
    batch: int = option(64, "drones that fly at once", 4, 4096)
    segment: float = option(1.5, "s of flight behind each gradient; the state carries on", 0.1, 10)
    learning_rate: float = option(0.003, "of Adam, at its peak", 1e-7, 1)
    ramp: float = option(0.25, "share of the updates over which tasks and envelope widen", 0, 1)
    # Not last_command: a network that hears itself may be stable only in flight, and a replay of its log diverges.
    widen: tuple[str, ...] = option(("target_acceleration",), "features to add", choices=EXTRA_FEATURES)
    from_scratch: bool = option(False, "keep the model's shape and draw new weights")
    objective: Objective = option(Objective(), "")
    tasks: Tasks = option(Tasks(), "")
    envelope: Envelope = option(Envelope(inertia=0.15), "")
