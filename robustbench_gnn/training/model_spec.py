"""A model before and after its training."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from robustbench_gnn.certificates.smoothing import Smoothing
from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import Arrays
from robustbench_gnn.models import is_native
from robustbench_gnn.threats.limits import Limits
from robustbench_gnn.threats.model import TrainingData
from robustbench_gnn.training.settings import LinkScoring, LinkTraining, NodeTraining, Training
from robustbench_gnn.training.sizes import SizeParameters, size_parameters
from robustbench_gnn.traits import Design, Method, ModelTraits, Settings

Factory = Callable[..., nn.Module]  # usually a class

CLASS_WEIGHT = "class_weight"


@dataclass(frozen=True)
class Adversary:
    """The attacker that a model is trained against."""

    attack: Method
    rate: float  # a share of the training graph's edges
    every: int  # epochs between two attacks
    limits: Limits


@dataclass(frozen=True)
class ModelSpec:
    """A model's class or factory, with the settings for it and for its training."""

    model: Factory
    settings: Settings
    smoothing: Smoothing | None = None  # with which the model is trained, and then votes
    adversary: Adversary | None = None  # against which it is trained
    # From a model and a graph, its `Victim`, if it is not called as a plug-in is.
    wrap: Method | None = None
    skips_early_epochs: bool = True  # whether no early epoch is kept where few nodes validate

    @cached_property
    def traits(self) -> ModelTraits:
        if isinstance(self.model, Copies):  # An object's settings are fixed.
            own = ModelTraits.of(self.model.original)
            return replace(own, search_space={}, training_defaults={})
        return ModelTraits.of(self.model)

    @property
    def is_native(self) -> bool:
        return is_native(self.model)

    @cached_property
    def size_parameters(self) -> SizeParameters:
        return size_parameters(self.model, self.traits.track)

    @property
    def training_type(self) -> type[Training | LinkScoring]:
        if self.traits.track == "node":
            return NodeTraining
        return LinkTraining if self.traits.learns else LinkScoring

    @cached_property
    def training_keys(self) -> list[str]:
        """The settings of its training. A model that trains itself gets those that it names."""
        keys = [field.name for field in fields(self.training_type)]
        if self.traits.train_on is None:
            # A model with a loss or a class_weight of its own weighs the classes itself.
            named = inspect.signature(self.model).parameters
            is_own = self.traits.training_loss or CLASS_WEIGHT in named
            return [key for key in keys if not (is_own and key == CLASS_WEIGHT)]
        return [key for key in keys if key in inspect.signature(self.traits.train_on).parameters]

    @property
    def training(self) -> Settings:
        given = self.traits.training_defaults | self.settings
        return {key: given[key] for key in self.training_keys if key in given}

    def design(self) -> Design:
        """What an attacker knows of the model, if no tuning will change its settings."""
        choices: dict[str, Any] = {key: (value,) for key, value in self.settings.items()}
        return Design(self.traits, choices)

    def updated(self, settings: Settings) -> "ModelSpec":
        return replace(self, settings=self.settings | settings)

    def shortened(self) -> "ModelSpec":
        """Return the same model with a training of two epochs, if it has that setting."""
        return self.updated({"epochs": 2}) if "epochs" in self.settings else self

    def build(self, *sizes: int, weights: Arrays | None = None) -> nn.Module:
        # The constructor of a model that trains itself may name a setting that train_on names too.
        named = inspect.signature(self.model).parameters if self.traits.train_on else {}
        own = {k: v for k, v in self.settings.items() if k in named or k not in self.training_keys}
        model: nn.Module = self.size_parameters.call(self.model, sizes, **own)
        if weights:
            model.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return model

    def let_train(self, model: nn.Module, data: TrainingData) -> None:
        """Call the `train_on` of a model that trains itself, and leave the model in eval mode."""
        train_on = ModelTraits.of(model).train_on
        assert train_on is not None
        if "val_graph" in inspect.signature(train_on).parameters:
            train_on(data.graph, data.train, data.val, val_graph=data.val_graph, **self.training)
        else:
            train_on(*data.on_one_graph(), **self.training)
        model.eval()


class Checkpoint(NamedTuple):
    """A trained model, to be scored or aimed at."""

    spec: ModelSpec
    weights: Arrays


class Trained(NamedTuple):
    """What a training leaves at its checkpoint."""

    weights: Arrays
    validation: float  # higher is better


@dataclass(frozen=True, eq=False)
class Copies:
    """Makes an object usable as a class: each call gives a copy of it with fresh weights."""

    original: nn.Module
    where: str

    def __call__(self, *sizes: int) -> nn.Module:
        model = copy_of(self.original)
        for module in model.modules():
            own = list(module.parameters(recurse=False))
            if not any(map(nn.parameter.is_lazy, own)):
                for parameter in own:
                    parameter.data.fill_(torch.nan)
        for module in model.modules():
            getattr(module, "reset_parameters", lambda: None)()
        for name, parameter in model.named_parameters():
            if not nn.parameter.is_lazy(parameter) and parameter.isnan().any():
                raise InputError(
                    f"{self.where}: no reset_parameters() redraws {name}, so the object cannot be "
                    "trained afresh. Give its class, or test it as it is with `audit`."
                )
        return model


def copy_of(model: nn.Module) -> nn.Module:
    """A deep copy on the CPU. Plain `deepcopy` refuses a kept activation, and a lazy buffer."""
    held = (value for module in model.modules() for value in vars(module).values())
    memo = {id(v): v.detach() for v in held if isinstance(v, Tensor) and not v.is_leaf}
    lazy = filter(nn.parameter.is_lazy, model.buffers())
    memo |= {id(each): nn.UninitializedBuffer(dtype=each.dtype) for each in lazy}  # type: ignore[call-arg]
    return deepcopy(model, memo).cpu()
