"""Node classification on one graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from robustbench_gnn.attacks import Objective, Target
from robustbench_gnn.attacks.contract import checked_changes
from robustbench_gnn.attacks.self_training import guess_labels
from robustbench_gnn.attacks.trainable import Trainable, Untrained
from robustbench_gnn.core.about import About
from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import UNLABELLED, Arrays, Flips, Graph, Indices, Split, flip_budget
from robustbench_gnn.core.notes import Note
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.core.seeds import generator_for, seed_for
from robustbench_gnn.data import BlockModel, Dataset, stratified_split
from robustbench_gnn.data.splits import require_learnable
from robustbench_gnn.evaluate.node import attack_statistics, caveats, costs
from robustbench_gnn.evaluate.node.attacked_validation import attacked_validation
from robustbench_gnn.evaluate.node.fitting import (
    fit_classifier,
    pretrain,
    shown_to,
    training_loss,
    training_set_for,
)
from robustbench_gnn.evaluate.node.metrics import (
    Predictions,
    certified_accuracy,
    measure,
    require_both_kinds,
)
from robustbench_gnn.evaluate.node.remembering import require_no_memory
from robustbench_gnn.evaluate.node.spot_checks import SpotChecks
from robustbench_gnn.evaluate.node.validation_labels import require_no_training_on_validation
from robustbench_gnn.evaluate.task import Profile, Progress, TrackTask
from robustbench_gnn.models import GCN
from robustbench_gnn.models.network import Network
from robustbench_gnn.records.metrics import CERTIFIED_ACCURACY
from robustbench_gnn.threats.model import ThreatModel
from robustbench_gnn.training.determinism import seeded_torch
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec, Trained
from robustbench_gnn.training.restoring import (
    require_restored,
    require_same_decisions,
    require_steady,
    weights_of,
)
from robustbench_gnn.traits import AttackTraits, Cost, Method, Settings
from robustbench_gnn.victims import checks
from robustbench_gnn.victims.averaged import averaged_if_random
from robustbench_gnn.victims.calling.outputs import log_odds
from robustbench_gnn.victims.declared_traits import require_true_claims
from robustbench_gnn.victims.shortcuts import taking_shortcuts
from robustbench_gnn.victims.smoothed.victim import SmoothedVictim
from robustbench_gnn.victims.victim import Victim

_ATTACKERS_SEED = seed_for(0, "the attacker's training")


@dataclass(frozen=True, eq=False)
class NodeTask(TrackTask[GraphChanges]):
    graph: Graph
    split: Split

    track = "node"
    data_kind = "a graph with labels"
    default_models = "mlp", "gcn", "gat", "median"
    default_attacks = "random", "metattack", "meta-pgd"
    baselines = "features-only", "features-distilled"
    takes_limits = True
    model_contract = (
        "A model is built as Class(in_channels, out_channels, **settings), and called as "
        "model(x, edge_index)."
    )

    @classmethod
    def of(cls, dataset: Dataset, split: int, label: str) -> Self:
        dataset.require_classes()
        graph, given = dataset.graph, dataset.splits
        if 1 < len(given) <= split:
            raise InputError(
                f"{label} has {len(given)} splits of its own, 0 to {len(given) - 1}, and no "
                f"split {split}. Lower splits or --seed."
            )
        if given:
            return cls(graph, given[split % len(given)])
        return cls(graph, stratified_split(graph, generator_for(split, "split")))

    @classmethod
    def toy(cls) -> tuple[Self, ModelSpec]:
        graph = BlockModel(nodes=120, classes=3, features=30, words=8, signal=0.5).generate()
        split = stratified_split(graph, np.random.default_rng(0))
        return cls(graph, split), ModelSpec(GCN, {"epochs": 20})

    @property
    def data(self) -> Graph:
        return self.graph

    @property
    def sizes(self) -> tuple[int, int]:
        return self.graph.inputs.shape[1], self.graph.num_classes

    @property
    def digest(self) -> str:
        return self.graph.digest + self.split.digest + repr(self.threat)

    def split_table(self) -> Settings:
        parts = {"train": self.split.train, "val": self.split.val, "test": self.split.test}
        ids = {part: self.graph.node_ids[nodes].tolist() for part, nodes in parts.items()}
        return {"digest": self.split.digest, **ids}

    @staticmethod
    def transfer_threat(threat: ThreatModel) -> ThreatModel:
        return threat.for_transfer()

    def budget(self, rate: float) -> int:
        return self.threat.budget(rate, self.graph, self.split)

    def attack(
        self,
        attack: Method,
        rate: float,
        rng: np.random.Generator,
        victim: Victim | Checkpoint | None = None,
        progress: Progress = Progress(),
    ) -> GraphChanges:
        target = self.attackers_view(attack, victim, progress)
        kind = AttackTraits.of(attack).perturbation
        with seeded_torch(0, self.device):
            flips = checked_changes(kind, attack, target, self.budget(rate), rng)
        self.require_steady(target, victim, flips)
        return flips

    def attackers_view(
        self, attack: Method, victim: Victim | Checkpoint | None, progress: Progress = Progress()
    ) -> Target:
        limits = self.threat.attacker_limits(self.graph, self.split)
        traits = AttackTraits.of(attack)
        objective = retrained = trainable = None
        if victim and self.threat.poisons and traits.unrolls:
            trainable = self._with_guesses()._trainable(victim.spec)
        elif victim and self.threat.poisons:
            retrained = self._retraining(victim.spec, traits.retrains)
            objective = retrained(self.flips())
        elif victim:
            objective = self.objective(victim)
            if isinstance(victim, Checkpoint) and not victim.spec.is_native:
                objective = replace(objective, logits=SpotChecks(objective.logits))
        return Target(
            self.graph, self.split.train, progress.on_flip, limits, objective, progress.earlier,
            self.device, retrained, self.split.val, trainable=trainable,
        )  # fmt: skip

    def require_steady(
        self, view: Target, victim: Victim | Checkpoint | None, flips: GraphChanges
    ) -> None:
        """Refuse a plug-in that gave the attack other answers than a fresh copy gives."""
        if not (view.objective and isinstance(asked := view.objective.logits, SpotChecks)):
            return
        assert isinstance(victim, Checkpoint)
        kept = [*asked.kept, (flips, asked(flips))]
        fresh = self.restore(*victim).as_attacked().for_search()
        for changes, answer in kept:
            with taking_shortcuts():
                require_steady(answer.clone, partial(fresh.logits, changes), self.device)
            if view.objective.is_exact:
                require_same_decisions(answer, self.logits(victim, changes))

    def _with_guesses(self) -> Self:
        """The poisoner's own task, in which its guesses stand for all but the training labels."""
        guesses = guess_labels(Target(self.graph, self.split.train))
        return replace(self, graph=replace(self.graph, labels=guesses))

    def _trainable(self, spec: ModelSpec) -> Trainable:
        data = self.threat.training_data(self.graph, self.split)
        training_set = training_set_for(spec, data, self.device)
        graph = self.graph.with_labels_of(self.split.train)
        pretrained: dict[str, dict[str, Tensor]] = {}  # for each setting, on the clean graph

        def untrained(spec: ModelSpec) -> Untrained:
            victim = Victim.of(spec, spec.build(*self.sizes), graph, self.device)
            pretrain(victim, spec, pretrained.setdefault(repr(spec.settings), {}))
            return Untrained(victim, training_loss(victim, spec, training_set), training_set)

        def logits_after(spec: ModelSpec, flips: Flips) -> Tensor:
            weights = self.fit(spec, flips, _ATTACKERS_SEED).weights
            return self.logits(Checkpoint(spec, weights), flips)

        return Trainable(spec, untrained, logits_after)

    def _retraining(self, spec: ModelSpec, needs_gradient: bool) -> Callable[..., Objective]:
        """A poisoner trains its own copies of the model, with its guesses for validation labels.

        If such a copy has no gradient to the edges and one is needed, a GCN's stands in.
        """
        own = self._with_guesses()

        def trained(spec: ModelSpec, flips: GraphChanges) -> Victim:
            weights = own.fit(spec, flips, _ATTACKERS_SEED).weights
            if spec.traits.transductive:
                return own.restore(spec, weights, flips.applied_to(own.graph))
            return own.restore(spec, weights).as_attacked()

        first = trained(spec, self.flips())
        clean = own.objective(first)
        goal = clean.nodes, clean.labels

        def retrained(flips: GraphChanges, /, **settings: object) -> Objective:
            victim = trained(spec.updated(settings), flips) if len(flips) or settings else first
            # Most copies only answer queries, so the gradient is looked for when it is first used.
            view = Objective.by_queries if needs_gradient else Objective.of
            objective = clean if victim is first else view(victim, *goal)

            @cache
            def relaxed() -> Callable[[Indices, Tensor], Tensor]:
                if found := Objective.of(victim, *goal).relaxed_logits:
                    return found
                # It is never scored, and the gradient of an early epoch guides an attack better.
                stand_in = trained(ModelSpec(GCN, {}, skips_early_epochs=False), flips)
                return Objective.of(stand_in, *goal).differentiable()

            if needs_gradient:
                objective = replace(objective, relaxed_logits=lambda at, by: relaxed()(at, by))
            if spec.traits.transductive:
                return replace(objective, logits=lambda changes: victim.clean)
            return objective

        return retrained

    def objective(self, victim: Victim | Checkpoint) -> Objective:
        """Return what an attack maximises. A hidden label is replaced by the clean prediction."""
        victim = victim if isinstance(victim, Victim) else self.restore(*victim).as_attacked()
        nodes, known = self.threat.goal(self.graph, self.split)
        labels = np.where(known == UNLABELLED, victim.logits(self.flips()).argmax(1), known)
        if self.threat.limits.targets is not None:
            nodes = np.unique(self.threat.limits.targets)
        elif len(positives := nodes[labels[nodes] == self.graph.positive]):
            nodes = positives
        return Objective.of(victim, nodes, labels[nodes])

    def flips(self, stored: Arrays | None = None, rate: float = 0) -> GraphChanges:
        if not stored:
            return Flips(np.empty((0, 2), int))
        return self.perturbation(**stored).first(self.budget(rate))

    def flips_of(self, table: pd.DataFrame) -> Flips:
        return Flips(table[["source", "target"]].to_numpy())

    def fit(self, spec: ModelSpec, flips: GraphChanges, seed: int) -> Trained:
        data = self.threat.training_data(flips.applied_to(self.graph), self.split)
        with seeded_torch(seed, self.device):
            try:
                victim, validation = fit_classifier(spec, data, self.device)
            except FloatingPointError:
                for graph in data.graph, data.val_graph:
                    self._blame_isolated_nodes(spec, graph)
                raise
        weights = weights_of(victim.model)
        if not spec.is_native:
            restored = partial(self._rebuilt, spec, weights, victim.graph)
            with taking_shortcuts():
                require_restored(victim.forward, lambda: restored().forward(), self.device)
        return Trained(weights, validation)

    def can_tune_under_attack(self, spec: ModelSpec) -> bool:
        return not spec.traits.transductive

    def attacked_validation(
        self, victim: Checkpoint, flips: GraphChanges, rate: float, rng: np.random.Generator
    ) -> float:
        data = self.threat.training_data(flips.applied_to(self.graph), self.split)
        with seeded_torch(0, self.device):
            return attacked_validation(self.restore(*victim, data.val_graph), data, rate, rng)

    def _blame_isolated_nodes(self, spec: ModelSpec, graph: Graph) -> None:
        """Say if isolated nodes broke the training. It asks a new copy, with unspoilt weights."""
        if spec.traits.train_on:
            return
        untrained = Victim.of(spec, spec.build(*self.sizes).eval(), graph, self.device)
        tensors = untrained.tensors
        if spec.smoothing or spec.adversary:  # Either may take all of a node's edges.
            tensors = tensors.with_edges((tensors.edge_index != 0).all(0))
        untrained.blame_isolated_nodes(tensors)

    def restore(
        self,
        spec: ModelSpec,
        weights: Arrays,
        graph: Graph | None = None,
        first: GraphChanges | None = None,
    ) -> Victim:
        """The model as it is scored. It sees no other graph before that of the changes `first`."""
        victim = self._rebuilt(spec, weights, graph or shown_to(spec, self.graph))
        if spec.smoothing:
            return SmoothedVictim(victim, spec.smoothing)
        if spec.is_native and not spec.wrap:  # None of ours draws in eval mode.
            return victim
        return averaged_if_random(victim, first or self.flips())

    def _rebuilt(self, spec: ModelSpec, weights: Arrays, graph: Graph) -> Victim:
        with seeded_torch(0):
            model = spec.build(*self.sizes, weights=weights).eval().requires_grad_(False)
        return Victim.of(spec, model, graph, self.device)

    def logits(self, trained: Checkpoint, flips: GraphChanges) -> Tensor:
        with seeded_torch(0, self.device):
            seen = flips if trained.spec.traits.uses_edges or not flips.only_edges else self.flips()
            return self.restore(*trained, first=seen).logits(seen)

    def score(self, spec: ModelSpec, weights: Arrays, flips: GraphChanges) -> dict[str, float]:
        logits, positive = self.logits(Checkpoint(spec, weights), flips), self.graph.positive
        labels, scored = self.graph.labels, self.threat.scored(self.graph, self.split)
        predicted, limits = logits.argmax(1).numpy(), self.threat.limits
        odds = np.empty(0) if positive is None else log_odds(logits, positive).numpy()[scored]
        targets = limits.aims_at(self.graph) & (labels != UNLABELLED) & (limits.targets is not None)
        right = (predicted == labels)[targets]
        return measure(
            "node", Predictions(labels[scored], predicted[scored], positive, odds, right)
        )

    def judge(self, victim: Checkpoint, flips: GraphChanges, rate: float, seed: int) -> Settings:
        """Under evasion, a model that counts votes is also proven against all that `rate` buys."""
        metrics = self.score(*victim, flips)
        is_evaded = rate and isinstance(flips, Flips) and not self.threat.poisons
        may_vote = is_evaded and victim.spec.traits.voting_form
        if may_vote and (form := self.restore(*victim).voting_form) is not None:
            scored, limits = self.threat.scored(self.graph, self.split), self.threat.limits
            proven = certified_accuracy(form, self.graph, scored, limits, self.budget(rate))
            metrics[CERTIFIED_ACCURACY] = proven
        return {"metrics": metrics, "uptake": self._uptake(*victim, flips)}

    def profile(self, flips: GraphChanges) -> Profile:
        return attack_statistics.flip_profile(self.graph, self.split.train, flips)

    def _uptake(self, spec: ModelSpec, weights: Arrays, flips: GraphChanges) -> Profile:
        """Measure how far the model listens to the attacker's edges, if its layers show that."""
        if not About.of(spec.model).traces_attention or spec.smoothing or not len(flips):
            return {}
        victim = self._rebuilt(spec, weights, shown_to(spec, self.graph))
        assert isinstance(victim.model, Network)
        x = victim.tensors_after(flips).x
        assert x is not None
        edges = torch.from_numpy(flips.applied_to(self.graph).edge_index).to(self.device)
        return attack_statistics.uptake(self.graph, flips, victim.model.trace(x, edges))

    def base_cost(self) -> Cost:
        return costs.base_cost(self.graph)

    def pass_cost(self, spec: ModelSpec) -> Cost:
        plain = costs.pass_cost(self.graph, spec.traits)
        if spec.smoothing:
            return costs.with_noise(plain, self.graph, spec.smoothing)
        return plain

    def epoch_seconds(self, spec: ModelSpec) -> float:
        if spec.smoothing:
            return costs.smoothed_epoch_seconds(self.graph, spec.traits, spec.smoothing)
        seconds = super().epoch_seconds(spec)
        if adversary := spec.adversary:  # The plain training comes first.
            flips = flip_budget(adversary.rate, self.graph.num_edges)
            cost = self.attack_cost(AttackTraits.of(adversary.attack), flips)
            attack = cost.seconds + cost.passes * self.pass_cost(spec).seconds
            graphs = 2 if self.threat.hides_scored else 1  # The validation graph is attacked too.
            return 2 * seconds + graphs * attack / adversary.every
        return seconds

    def score_seconds(self, spec: ModelSpec) -> float:
        if spec.smoothing:
            return costs.vote_seconds(self.graph, spec.traits, spec.smoothing)
        return super().score_seconds(spec)

    def attack_cost(self, traits: AttackTraits, flips: int) -> Cost:
        return costs.attack_cost(self.graph, len(self.split.train), traits, flips)

    def faults(self, spec: ModelSpec, pedantic: bool = False) -> list[str]:
        found = []
        require_no_memory(spec, self.graph, self.split)
        if not spec.traits.transductive:
            specimen = checks.specimen(spec, self.graph, self.split)
            found = (checks.pedantic_faults if pedantic else checks.faults_of)(specimen)
            checks.require_no_probabilities(specimen)
        require_true_claims(spec, self.graph, self.split)
        return found

    def require_fair_training(self, spec: ModelSpec) -> None:
        require_no_training_on_validation(spec, self.graph, self.split, self.threat)

    def answers_for(self, spec: ModelSpec, changes: GraphChanges) -> bool:
        specimen = checks.specimen(spec.shortened(), self.graph, self.split)
        return checks.answers_for(specimen, changes)

    @classmethod
    def attack_caveats(cls, splits: Sequence[Self]) -> Iterator[str]:
        return splits[0].perturbation.caveats(splits[0].graph)

    def model_caveats(self, spec: ModelSpec) -> Iterator[str]:
        yield from caveats.filter_caveats(self.graph, spec)
        yield from caveats.smoothing_caveats(self.graph, spec)

    def victim_caveats(self, victim: Checkpoint) -> Iterator[Note]:
        scored = self.threat.scored(self.graph, self.split)
        predicted = self.logits(victim, self.flips()).argmax(1).numpy()[scored]
        return caveats.one_class_caveats(self.graph, scored, predicted)

    def sign_of_other_split(self, flips: GraphChanges) -> str | None:
        pairs = Flips(flips.flipped_pairs(self.graph))
        return caveats.at_training_nodes_by_chance(self.graph, self.split.train, pairs)

    def check_training(self) -> None:
        require_learnable(self.split, self.graph)

    def check_threat(self) -> None:
        require_both_kinds(self.graph, self.split.val, "validation")
        require_both_kinds(self.graph, self.threat.scored(self.graph, self.split), "test")

    def free_pairs(self) -> int | None:
        return self.graph.num_nodes * (self.graph.num_nodes - 1) // 2 - self.graph.num_edges
