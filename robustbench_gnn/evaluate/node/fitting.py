"""Training a node classifier: plainly, under noise, or adversarially (Gosch et al., 2023)."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from robustbench_gnn.attacks import Objective, Target
from robustbench_gnn.attacks.contract import checked_flips
from robustbench_gnn.attacks.self_training import pseudo_labels_from
from robustbench_gnn.attacks.trainable import Loss
from robustbench_gnn.core.early_epochs import EarlyEpochs, earliest_checkpoint, warm_up
from robustbench_gnn.core.graph import Flips, Graph, Indices, flip_budget
from robustbench_gnn.core.seeds import generator_for
from robustbench_gnn.evaluate.node.metrics import average_precision
from robustbench_gnn.kernels.constants import constant
from robustbench_gnn.models.network import Network
from robustbench_gnn.models.sharing import Inputs, work_spared
from robustbench_gnn.threats.model import TrainingData
from robustbench_gnn.training.direct.passes import DirectPasses, can_train_directly
from robustbench_gnn.training.loop import finite, train
from robustbench_gnn.training.model_spec import Adversary, ModelSpec
from robustbench_gnn.training.settings import NodeTraining, Training
from robustbench_gnn.victims.calling.outputs import log_odds
from robustbench_gnn.victims.graphs.data import GraphTensors
from robustbench_gnn.victims.shortcuts import taking_shortcuts
from robustbench_gnn.victims.smoothed.training import training_noise, validation_vote
from robustbench_gnn.victims.victim import Victim


class TrainingSet(NamedTuple):
    """The nodes that a model is trained on, and the labels that it is given for them."""

    nodes: Indices
    labels: Indices


def training_set_for(spec: ModelSpec, data: TrainingData, device: str) -> TrainingSet:
    """The training nodes and their labels, unless the model learns from guesses."""
    traits, graph = spec.traits, data.graph
    true = TrainingSet(data.train, graph.labels[data.train])
    if traits.pseudo_labels:
        val = data.val[data.val < graph.num_nodes]  # The others are absent from this graph.
        return TrainingSet(*pseudo_labels_from(traits.pseudo_labels, graph, data.train, val))
    if traits.distilled_from is None:
        return true
    teacher, _ = fit_classifier(ModelSpec(traits.distilled_from, {}), data, device)
    return TrainingSet(np.arange(graph.num_nodes), _guesses(teacher, true))


def shown_to(spec: ModelSpec, graph: Graph) -> Graph:
    """Return the graph, or a mere chain for a model that meets no attack as it uses no edges."""
    if spec.traits.uses_edges:
        return graph
    return replace(graph, edges=np.arange(graph.num_nodes - 1)[:, None] + np.array([0, 1]))


def _guesses(victim: Victim, known: TrainingSet) -> Indices:
    """A label for every node: the training set's, or else the classifier's."""
    guesses = victim.logits().argmax(1).numpy()
    guesses[known.nodes] = known.labels
    return guesses


def fit_classifier(spec: ModelSpec, data: TrainingData, device: str) -> tuple[Victim, float]:
    """A new model at its checkpoint, on the training graph, and its validation score.

    That is the accuracy, or the average precision if the graph has a positive class. A smoothed
    model meets its noise in training and in validation, and one with an adversary its attacks.
    """
    training_set = training_set_for(spec, data, device)
    model = spec.build(data.graph.inputs.shape[1], data.graph.num_classes)
    graph = data.graph if spec.traits.trains_on_edges else shown_to(spec, data.graph)
    victim = validator = Victim.of(spec, model, graph, device)
    pretrain(victim, spec, {})
    if data.val_graph is not data.graph:
        validator = Victim.of(spec, model, shown_to(spec, data.val_graph), device)
    if spec.smoothing:
        noise = spec.smoothing.noise
        vote = validation_vote(validator, noise)
        regime = _Regime(lambda epoch: vote(), training_noise(victim.graph, noise))
    else:
        regime = _Regime(lambda epoch: validator.forward())
    score = _fit(victim, validator, spec, training_set, data.val, regime)
    if adversary := spec.adversary:
        guesses = _guesses(victim, training_set)
        in_training = in_validation = TrainingAttacker(
            victim, adversary, training_set.nodes, guesses
        )
        if validator is not victim:
            val_guesses = _guesses(validator, training_set)
            in_validation = TrainingAttacker(validator, adversary, training_set.nodes, val_guesses)
        nodes = np.setdiff1d(np.arange(len(guesses)), data.val)
        training_set = TrainingSet(nodes, guesses[nodes])
        regime = _under_attack(in_training, in_validation, NodeTraining(**spec.training).epochs)
        score = _fit(victim, validator, spec, training_set, data.val, regime)
    return victim, score


def pretrain(victim: Victim, spec: ModelSpec, kept: dict[str, Tensor]) -> None:
    """Train the part that a model learns without labels, if it has one, and freeze it.

    An empty `kept` receives the part's weights. Given again, it spares the training.
    """
    if victim.traits.pretraining is None:
        return
    part, loss, own = victim.traits.pretraining(*victim.tensors[:2])
    if not kept:
        settings = Training(**{"epochs": _settings(spec).epochs} | own)
        # Only the last epoch has a score, and so that one is kept.
        scores, early = {settings.epochs: 0.0}, EarlyEpochs(warm_up(victim.graph, settings.epochs))
        train(part.requires_grad_(), lambda epoch: [loss()], scores.get, settings, early=early)
        kept.update(part.state_dict())
    part.load_state_dict(kept)
    part.requires_grad_(False)


class TrainingAttacker:
    """Attacks a model as it is trained. `flips` are the latest attack's.

    The attack aims at every node's guessed label, so that it reaches any validation nodes too.
    """

    def __init__(
        self, victim: Victim, adversary: Adversary, train: Indices, guesses: Indices
    ) -> None:
        self._victim, self.adversary = victim, adversary
        self._train, self._guesses = train, guesses
        self._rng = generator_for(torch.initial_seed(), "adversarial training")
        self.flips = Flips(victim.graph.edges[:0])

    @torch.enable_grad()
    def attack(self) -> None:
        """The model must be in eval mode."""
        victim, adversary, graph = self._victim, self.adversary, self._victim.graph
        objective = Objective.of(victim, np.arange(graph.num_nodes), self._guesses)
        target = Target(
            graph,
            self._train,
            limits=adversary.limits,
            objective=objective,
            device=victim.device,
        )
        budget = flip_budget(adversary.rate, graph.num_edges)
        self.flips = checked_flips(adversary.attack, target, budget, self._rng)

    def logits(self) -> Tensor:
        """The model's answers after the latest attack, on the model's device."""
        return self._victim.logits(self.flips).to(self._victim.device)


class _Regime(NamedTuple):
    """The graphs that a training meets, as functions of the epoch."""

    answers: Callable[[int], Tensor | None]  # the logits to validate on, if it may be kept
    flips: Callable[[int], Flips] | None = None  # of the graph that it trains on


def _under_attack(
    in_training: TrainingAttacker, in_validation: TrainingAttacker, epochs: int
) -> _Regime:
    """Attack every few epochs, and keep only those epochs, as older flips would flatter one."""

    def answers(epoch: int) -> Tensor | None:
        if epoch % in_training.adversary.every and epoch < epochs:
            return None
        in_training.attack()
        if not epoch:
            return None
        if in_validation is not in_training:
            in_validation.attack()
        return in_validation.logits()

    return _Regime(answers, lambda epoch: in_training.flips)


def training_loss(victim: Victim, spec: ModelSpec, training_set: TrainingSet) -> Loss:
    """The model's own loss, or else the cross-entropy on the training set."""
    own, balance = victim.traits.training_loss, _balance(victim, spec, training_set)
    nodes, labels = (torch.tensor(array).to(victim.device) for array in training_set)

    def loss(logits: Tensor, tensors: GraphTensors) -> Tensor:
        if own:
            return own(logits, tensors.x, tensors.edge_index, labels, nodes)
        rows = logits.index_select(0, nodes)
        weight = None if balance is None else balance.to(rows.dtype)
        return functional.cross_entropy(rows, labels, weight)

    return loss


def _settings(spec: ModelSpec) -> NodeTraining:
    return NodeTraining() if spec.traits.train_on else NodeTraining(**spec.training)


def _balance(victim: Victim, spec: ModelSpec, training_set: TrainingSet) -> Tensor | None:
    """The weight of each class in the loss, if the training gives them weights."""
    if not _settings(spec).class_weight:
        return None
    counts = np.bincount(training_set.labels, minlength=victim.graph.num_classes).clip(min=1)
    return torch.tensor(1 / (counts / len(training_set.labels))).to(victim.device)


def _fit(
    victim: Victim,
    validator: Victim,
    spec: ModelSpec,
    training_set: TrainingSet,
    val_nodes: Indices,
    regime: _Regime,
) -> float:
    """Train the victim, and validate on `validator`: the same model on the validation graph."""
    model, graph, own_loss = victim.model, victim.graph, victim.traits.training_loss
    val_truth = validator.graph.labels[val_nodes]
    val_at, val_labels = (torch.tensor(each).to(victim.device) for each in (val_nodes, val_truth))
    settings, loss = _settings(spec), training_loss(victim, spec, training_set)

    def losses(epoch: int) -> Iterator[Tensor]:
        tensors = victim.tensors_after(regime.flips(epoch)) if regime.flips else victim.tensors
        yield loss(victim.forward(tensors), tensors)

    def score(logits: Tensor) -> float:
        finite(logits)
        if graph.positive is not None:
            odds = log_odds(logits.float(), graph.positive).numpy(force=True)
            return average_precision(val_truth == graph.positive, odds)
        return int((logits.argmax(1) == val_labels).sum()) / len(val_labels)

    def validation(epoch: int) -> float | None:
        answers = regime.answers(epoch)
        return None if answers is None else score(answers.index_select(0, val_at))

    if spec.traits.train_on:
        spec.let_train(model, TrainingData(graph, training_set.nodes, validator.graph, val_nodes))
        trained = validation(0)
        assert trained is not None
        return trained
    earliest = (
        earliest_checkpoint(len(val_nodes), settings.epochs) if spec.skips_early_epochs else 0
    )
    early = EarlyEpochs(warm_up(graph, settings.epochs), earliest)
    # A subclass, an object or a factory may have changed anything, so that no two passes are alike.
    is_repeated = spec.is_native and not (regime.flips or own_loss or spec.wrap)
    if not (is_repeated and isinstance(model, Network)):
        given = (each for one in (victim, validator) for each in one.tensors[:2])
        with constant(*(each for each in given if each is not None)), taking_shortcuts():
            return train(model, losses, validation, settings, early=early)
    in_training = _inputs(victim, training_set.nodes)
    in_validation = _inputs(validator, val_nodes)
    if can_train_directly(model, in_training.x, in_validation.x):
        balance = _balance(victim, spec, training_set)
        passes = DirectPasses(model, in_training, in_validation, training_set.labels, balance)
        return train(
            model,
            lambda epoch: [passes],
            lambda epoch: score(passes.validation_logits()),
            settings,
            has_modes=False,
            early=early,
        )
    inputs = *in_training[:2], *in_validation[:2]
    with constant(*inputs), work_spared(model, in_training, in_validation):
        return train(model, losses, validation, settings, early=early)


def _inputs(victim: Victim, nodes: Indices) -> Inputs:
    assert victim.tensors.x is not None
    return Inputs(victim.tensors.x, victim.tensors.edge_index, nodes)
