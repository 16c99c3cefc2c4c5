"""The settings of a training. In a config they stand beside a model's own."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from optuna.distributions import FloatDistribution
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt


@dataclass(frozen=True)
class Training:
    """The settings of Adam, and the length of the training."""

    lr: PositiveFloat = 0.01
    weight_decay: NonNegativeFloat = 5e-4
    epochs: PositiveInt = 200
    patience: NonNegativeInt = 0  # stop after this many epochs without a better score; 0 never does

    search_space: ClassVar[dict[str, FloatDistribution]] = {
        "lr": FloatDistribution(3e-3, 5e-2, log=True),
        "weight_decay": FloatDistribution(1e-5, 1e-2, log=True),
    }


@dataclass(frozen=True)
class NodeTraining(Training):
    class_weight: Literal["balanced"] | None = None  # weigh each class's loss by 1 / its share


@dataclass(frozen=True)
class LinkScoring:
    """All that a link predictor without weights has beside its own settings."""

    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.9  # above which a probability is a link

    search_space: ClassVar[dict[str, FloatDistribution]] = {}


@dataclass(frozen=True)
class LinkTraining(LinkScoring, Training):
    lr: PositiveFloat = 1e-3
    patience: NonNegativeInt = 20
    loss: Literal["squared", "cross-entropy"] = "squared"
    sampled_nodes: Annotated[int, Field(ge=16)] = 1024  # On more, a step's loss samples its pairs.

    search_space: ClassVar[dict[str, FloatDistribution]] = {
        "lr": FloatDistribution(1e-4, 1e-2, log=True),
        "weight_decay": FloatDistribution(1e-5, 1.0, log=True),
    }
