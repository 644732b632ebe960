"""The five families as lists of layers, and the space that the search draws them from. No TensorFlow."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

from quadmimic.base.errors import QuadmimicError
from quadmimic.base.recipes import Settings, option

FAMILIES = ("ann", "ann_feedback", "lstm", "lstmcnn", "clstm")
ACTIVATIONS = ("relu", "tanh", "sigmoid")
CONVOLUTION_WIDTH = POOL_WIDTH = 3
OUTPUTS = 4
MAX_UNITS, MAX_LAYERS = 1024, 8
MAX_TEMPLATE = 64_000  # multiply-adds; past this, padding wastes more time than compiling each shape


class Block(NamedTuple):
    kind: str  # lstm, convolution, pool or dense
    units: int = 0
    width: int = 1  # steps
    activation: str = "linear"


@dataclass(frozen=True)
class Network(Settings):
    """One network: what `quadmimic train` builds, and what each trial of the search is."""

    family: str = option("lstmcnn", "which", choices=FAMILIES)
    lstm_units: tuple[int, ...] = option((32,), "one a layer", 1, MAX_UNITS)
    filters: tuple[int, ...] = option((32,), "one a convolution; the first is an ANN's input layer", 1, MAX_UNITS)
    dense_units: tuple[int, ...] = option((64, 32), "one a layer", 1, MAX_UNITS)
    convolution_activation: str = option("tanh", "after each convolution", choices=ACTIVATIONS)
    dense_activation: str = option("tanh", "after each dense layer", choices=ACTIVATIONS)
    exact_hover: bool = option(True, "no error gives no correction; false is a plain network with biases")
    learning_rate: float = option(0.01, "at its peak", 1e-7, 1)

    def check(self) -> None:
        for name in ("lstm_units", "filters", "dense_units"):
            if not 1 <= len(getattr(self, name)) <= MAX_LAYERS:
                raise QuadmimicError(f"{name} must list 1 to {MAX_LAYERS} layers.")

    @property
    def is_ann(self) -> bool:
        return self.family.startswith("ann")

    @property
    def has_biases(self) -> bool:
        """Without biases zero gives zero, and an LSTM's gates still tell up from down.

        An ANN would be an odd function, so it keeps them, and training cancels their sum at hover.
        """
        return self.is_ann or not self.exact_hover

    def blocks(self, window: int) -> list[Block]:
        lstms = [Block("lstm", units) for units in self.lstm_units]
        convolutions = [Block("convolution", n, CONVOLUTION_WIDTH, self.convolution_activation) for n in self.filters]
        if self.is_ann:  # a dense layer over the whole window is a convolution as wide as it
            front = [convolutions[0]._replace(width=window)]
        elif self.family == "lstm":
            front = lstms
        elif self.family == "lstmcnn":
            front = [block for pair in zip_longest(lstms, convolutions) for block in pair if block]
        else:
            front = [block for each in convolutions for block in (each, Block("pool", width=POOL_WIDTH))] + lstms
        dense = [Block("dense", units, activation=self.dense_activation) for units in self.dense_units]
        return [*front, *dense, Block("dense", OUTPUTS)]

    def multiply_adds(self, inputs: int, window: int) -> int:
        total = 0
        for block in self.blocks(window):
            if block.kind != "pool":
                rows = 4 * (inputs + block.units) if block.kind == "lstm" else inputs * block.width
                total, inputs = total + rows * block.units, block.units
        return total

    def summary(self, window: int) -> str:
        return ", ".join(f"{block.kind} {block.units or block.width}" for block in self.blocks(window)[:-1])


@dataclass(frozen=True)
class Space(Settings):
    """The kinds of hyperparameter of the paper's Table 7."""

    lstm_layers: tuple[int, int] = option((1, 1), "least and most", 1, MAX_LAYERS)
    convolution_layers: tuple[int, int] = option((1, 1), "least and most", 1, MAX_LAYERS)
    dense_layers: tuple[int, int] = option((2, 3), "least and most", 1, MAX_LAYERS)
    lstm_units: tuple[int, int, int] = option((24, 32, 4), "least, most and step", 1, MAX_UNITS)
    filters: tuple[int, int, int] = option((16, 24, 4), "least, most and step", 1, MAX_UNITS)
    dense_units: tuple[int, int, int] = option((32, 48, 8), "least, most and step", 1, MAX_UNITS)
    activations: tuple[str, ...] = option(("relu", "tanh"), "to choose from", choices=ACTIVATIONS)
    learning_rate: tuple[float, float] = option((0.005, 0.012), "least and most, on a log scale", 1e-7, 1)
    max_multiply_adds: int = option(40_000, "in one step; wider networks are narrowed to fit", 100, 50_000_000)

    def check(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, tuple) and name != "activations" and value[0] > value[1]:
                raise QuadmimicError(f"{name} must give its least value first, not {list(value)}.")
        if not self.activations:
            raise QuadmimicError("activations must name at least one.")

    def draw(self, hp: Any, base: Network, inputs: int, window: int) -> Network:
        """The network for keras-tuner's `HyperParameters`, which also learns the space from this call."""

        def widths(name: str, layers: tuple[int, int], units: tuple[int, int, int]) -> tuple[int, ...]:
            every = [hp.Int(f"{name}_{layer}", *units) for layer in range(layers[1])]
            return tuple(every[: hp.Int(f"{name}_layers", *layers)])

        drawn = {
            "dense_units": widths("dense", self.dense_layers, self.dense_units),
            "dense_activation": hp.Choice("dense_activation", list(self.activations)),
            "learning_rate": hp.Float("learning_rate", *self.learning_rate, sampling="log"),
        }
        if not base.is_ann:
            drawn["lstm_units"] = widths("lstm", self.lstm_layers, self.lstm_units)
        if base.family != "lstm":
            drawn["filters"] = widths("filters", (1, 1) if base.is_ann else self.convolution_layers, self.filters)
            drawn["convolution_activation"] = hp.Choice("convolution_activation", list(self.activations))
        return self._under_cap(replace(base, **drawn), inputs, window)

    def template(self, network: Network, inputs: int, window: int) -> Network:
        """The largest network of this space that can hold `network`; trials that share it share one compilation."""
        largest = replace(
            network,
            lstm_units=network.lstm_units if network.is_ann else (self.lstm_units[1],) * len(network.lstm_units),
            filters=network.filters if network.family == "lstm" else (self.filters[1],) * len(network.filters),
            dense_units=(self.dense_units[1],) * self.dense_layers[1],
        )
        return largest if largest.multiply_adds(inputs, window) <= MAX_TEMPLATE else network

    def _under_cap(self, network: Network, inputs: int, window: int) -> Network:
        """Narrow the layer that saves most, one step at a time, so that no trial is wasted on the cap."""
        while (cost := network.multiply_adds(inputs, window)) > self.max_multiply_adds:
            narrower = [network]
            for name in ("lstm_units", "filters", "dense_units"):
                (least, _, step), units = getattr(self, name), getattr(network, name)
                for layer in (layer for layer, n in enumerate(units) if n - step >= least):
                    changes: dict[str, Any] = {name: (*units[:layer], units[layer] - step, *units[layer + 1 :])}
                    narrower.append(replace(network, **changes))
            network = min(narrower, key=lambda each: each.multiply_adds(inputs, window))
            if network.multiply_adds(inputs, window) == cost:
                raise QuadmimicError(
                    f"Even at its narrowest, a {network.family} of this space takes {cost:,} multiply-adds a step. "
                    f"Raise max_multiply_adds from {self.max_multiply_adds:,}, or allow smaller layers."
                )
        return network
