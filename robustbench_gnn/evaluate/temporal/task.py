"""Predicting the next snapshot from a window of earlier ones."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from typing import Self, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from robustbench_gnn.attacks.temporal.contract import TemporalAttack, Window, check_links
from robustbench_gnn.attacks.temporal.objective import WindowObjective
from robustbench_gnn.core.errors import BrokenContract, InputError
from robustbench_gnn.core.graph import Arrays, flip_budget, rows_of
from robustbench_gnn.core.notes import Note
from robustbench_gnn.core.seeds import generator_for
from robustbench_gnn.core.snapshots import HISTORY, SnapshotFlips, Snapshots, TimeSplit
from robustbench_gnn.data import TemporalDataset, load_temporal
from robustbench_gnn.data.limits import MOST_SNAPSHOT_NODES, require_at_most
from robustbench_gnn.evaluate.task import Profile, Progress, TrackTask
from robustbench_gnn.evaluate.temporal import costs
from robustbench_gnn.evaluate.temporal.link_metrics import link_metrics
from robustbench_gnn.models.temporal.baselines import Decay
from robustbench_gnn.training.determinism import seeded_torch
from robustbench_gnn.training.loop import finite, train
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec, Trained
from robustbench_gnn.training.restoring import require_restored, require_steady, weights_of
from robustbench_gnn.training.settings import LinkTraining
from robustbench_gnn.traits import AttackTraits, Cost, Method, Settings
from robustbench_gnn.victims.temporal.call import CONTRACT
from robustbench_gnn.victims.temporal.checks import link_faults
from robustbench_gnn.victims.temporal.pairs import PairSample
from robustbench_gnn.victims.temporal.victim import TemporalVictim
from robustbench_gnn.victims.victim import Victim

_LOSSES: dict[str, Callable[..., Tensor]] = {
    "squared": functional.mse_loss,
    "cross-entropy": functional.binary_cross_entropy,
}


@dataclass(frozen=True, eq=False)
class TemporalTask(TrackTask[SnapshotFlips]):
    snapshots: Snapshots
    split: TimeSplit

    track = "temporal"
    data_kind = "snapshots"
    default_models = "gclstm", "gclstm-skip"
    default_attacks = "temporal-random", "temporal-pgd"
    baselines = "copy-last", "edgebank", "decay"
    model_contract = CONTRACT

    @classmethod
    def of(cls, dataset: TemporalDataset, split: int, label: str) -> Self:
        return cls(dataset.snapshots, dataset.split)

    @classmethod
    def toy(cls) -> tuple[Self, ModelSpec]:
        rng = np.random.default_rng(0)
        links = np.argwhere(rng.random((10, 20, 20)) < rng.random((20, 20)) ** 6)
        data = load_temporal(Snapshots.from_links(links, 10, 20), window=3)
        return cls(data.snapshots, data.split), ModelSpec(Decay, {})

    @property
    def data(self) -> Snapshots:
        return self.snapshots

    @property
    def digest(self) -> str:
        return self.snapshots.digest + self.split.digest + repr(self.threat)

    def base_cost(self) -> Cost:
        return costs.base_cost(self.snapshots, self.split)

    def pass_cost(self, spec: ModelSpec) -> Cost:
        return costs.pass_cost(self.snapshots, self.split, spec)

    def epoch_seconds(self, spec: ModelSpec) -> float:
        return super().epoch_seconds(spec) + len(self.split.val) * self._target_seconds(spec)

    def score_seconds(self, spec: ModelSpec) -> float:
        return len(self.split.test) * self._target_seconds(spec)

    def attack_cost(self, traits: AttackTraits, flips: int) -> Cost:
        each = traits.estimate_cost() if traits.estimate_cost else Cost()
        return each._replace(passes=each.passes * len(self._windows))

    def check_threat(self) -> None:
        way_out = "All their pairs are scored, so set max_nodes to keep the most active ones."
        nodes = self.snapshots.num_nodes
        require_at_most(nodes, MOST_SNAPSHOT_NODES, "the snapshots have {} nodes", way_out)

    def faults(self, spec: ModelSpec, pedantic: bool = False) -> list[str]:
        """The model gets noise on its weights, so that a layer of zeros hides nothing."""
        model = spec.build(*self.sizes)
        if not isinstance(model, nn.Module):
            raise InputError(f"it gives a {type(model).__name__}, not a torch.nn.Module.")
        for parameter in filterfalse(nn.parameter.is_lazy, model.parameters()):
            parameter.data += 0.05 * torch.randn_like(parameter)
        return link_faults(TemporalVictim.holding(spec, model.eval(), self._fullest_window))

    def budget(self, rate: float) -> int:
        return sum(self._budget(window, rate) for window in self._windows)

    def attack(
        self,
        attack: Method,
        rate: float,
        rng: np.random.Generator,
        victim: Victim | Checkpoint | None = None,
        progress: Progress = Progress(),
    ) -> SnapshotFlips:
        aim = self.victim(victim) if isinstance(victim, Checkpoint) else victim
        assert aim is None or isinstance(aim, TemporalVictim)
        searched = aim and aim.for_search()
        baseline = self.victim(Checkpoint(ModelSpec(Decay, {}), {}))
        windows, found = self._windows, []
        # A generator for each window, or one's flips would depend on the budget of those before.
        for future, own_rng in zip(windows, rng.spawn(len(windows)), strict=True):
            (start, stop), budget = self._span(future), self._budget(future, rate)
            caps = cast(TemporalAttack, attack).caps(self.snapshots.changes[start:stop], budget)
            window = Window(self.snapshots.between(start, stop), caps)
            if searched:
                own, simple = (
                    WindowObjective(each.on_window(window.snapshots), self._target(future))
                    for each in (searched, baseline)
                )
                window = replace(window, objective=own, baseline=simple)
            links = rows_of(attack(window, budget, own_rng), 3, "flips")
            check_links(links, window, budget)
            found.append(np.add(links, (start, 0, 0)))
            for _ in links:
                progress.on_flip()
        if aim and searched and not aim.is_native:
            require_steady(searched.forward, aim.for_search().forward, aim.device)
        return SnapshotFlips(np.concatenate(found), np.repeat(windows, list(map(len, found))))

    def flips(self, stored: Arrays | None = None, rate: float = 0) -> SnapshotFlips:
        if stored is None:
            return SnapshotFlips(np.empty((0, 3), np.int64), np.empty(0, np.int64))
        paid = np.zeros(len(stored["windows"]), dtype=bool)
        for future in np.unique(stored["windows"]):
            paid[np.flatnonzero(stored["windows"] == future)[: self._budget(future, rate)]] = True
        return SnapshotFlips(stored["links"][paid], stored["windows"][paid])

    def fit(self, spec: ModelSpec, flips: SnapshotFlips, seed: int) -> Trained:
        settings, rng = LinkTraining(**spec.training), generator_for(seed, "sampled pairs")
        with seeded_torch(seed, self.device):
            model = spec.build(*self.sizes).eval()
            victim = TemporalVictim.holding(spec, model, self._fullest_window, self.device)
            training, validation = (
                [(victim.on_window(self._inputs(each, flips)), self._target(each)) for each in part]
                for part in (self.split.train, self.split.val)
            )

            def losses(epoch: int) -> Iterator[Tensor]:
                for place in torch.randperm(len(training)).tolist():
                    own, target = training[place]
                    yield self._loss(own, target, settings, rng)

            @torch.no_grad()
            def precision(epoch: int) -> float:
                return float(np.mean([
                    link_metrics(own.predict(), target)["ap"] for own, target in validation
                ]))  # fmt: skip

            score = (
                train(model, losses, precision, settings) if spec.traits.learns else precision(0)
            )
        weights = weights_of(model)
        require_restored(
            victim.forward, lambda: self._restored(spec, weights).forward(), self.device
        )
        return Trained(weights, score)

    def victim(self, checkpoint: Checkpoint) -> TemporalVictim:
        """The trained model. It is tried on a training window, and then given any other."""
        return self._restored(*checkpoint).averaged_if_random()

    def score(self, spec: ModelSpec, weights: Arrays, flips: SnapshotFlips) -> dict[str, float]:
        threshold = LinkTraining(**spec.training).threshold
        return self.metrics(self.victim(Checkpoint(spec, weights)), flips, threshold)

    @torch.no_grad()
    def metrics(
        self, victim: TemporalVictim, flips: SnapshotFlips, threshold: float = 1
    ) -> dict[str, float]:
        """Each metric's mean over the test targets for which it is defined."""
        found = defaultdict(list)
        for future in self.split.test:
            prediction = victim.on_window(self._inputs(future, flips)).predict()
            past = self.snapshots.between(0, future)
            for name, value in link_metrics(
                prediction, self._target(future), past, threshold
            ).items():
                found[name].append(value)
        return {name: float(np.mean(values)) for name, values in found.items()}

    def victim_caveats(self, victim: Checkpoint) -> Iterator[Note]:
        traits = victim.spec.traits
        if traits.learns and traits.uses_edges and not self.victim(victim).for_search().relaxation:
            yield Note(
                "lost-gradient",
                "has no gradient to the edges once trained, in at least one run, so only queries "
                "can guide an attack on it there",
            )

    def flips_of(self, table: pd.DataFrame) -> SnapshotFlips:
        if missing := {"snapshot", "predicting"} - set(table):
            raise BrokenContract(f'has no column "{min(missing)}"')
        links = table[["snapshot", "source", "target"]].to_numpy().astype(np.int64)
        return SnapshotFlips(
            links, table["predicting"].replace("", HISTORY).to_numpy().astype(np.int64)
        )

    def split_table(self) -> Settings:
        parts = {part: getattr(self.split, part).tolist() for part in ("train", "val", "test")}
        return {"digest": self.split.digest, "window": self.split.window, **parts}

    def profile(self, flips: SnapshotFlips) -> Profile:
        """The flips by their snapshot's age, from the newest that the attacker could change."""
        stop = np.where(flips.windows == HISTORY, self._span(HISTORY)[1], flips.windows)
        age, removed = stop - flips.links[:, 0] - 1, self.snapshots.has_links(flips.links)
        ages = max(self.split.window, self._span(HISTORY)[1] * (flips.windows == HISTORY).any())
        return {
            action: np.bincount(age[chosen], minlength=ages).tolist()
            for action, chosen in (("added", ~removed), ("removed", removed))
        }

    @property
    def sizes(self) -> tuple[int, int, bool, int]:
        """The last is the number of a node's features, for a model that names `in_channels`."""
        snapshots = self.snapshots
        width = 1 if snapshots.features is None else snapshots.features.shape[2]
        return snapshots.num_nodes, self.split.window, snapshots.directed, width

    def windows(self, flips: SnapshotFlips) -> dict[int, Snapshots]:
        """For each test target, the snapshots that a model is given after the flips."""
        return {future: self._inputs(future, flips) for future in self.split.test.tolist()}

    @cached_property
    def _fullest_window(self) -> Snapshots:
        """Of the training targets' windows, the one with the most links."""
        before = np.append(0, self.snapshots.sizes.cumsum())
        links = before[self.split.train] - before[self.split.train - self.split.window]
        return self.snapshots.between(*self._span(self.split.train[links.argmax()]))

    @cached_property
    def _all_pairs(self) -> PairSample:
        return PairSample.among(self.snapshots)

    @property
    def _windows(self) -> list[int]:
        return [HISTORY] if self.threat.poisons else self.split.test.tolist()

    def _span(self, future: int) -> tuple[int, int]:
        return (
            (0, self.split.train[-1]) if future == HISTORY else (future - self.split.window, future)
        )

    def _budget(self, future: int, rate: float) -> int:
        return flip_budget(rate, self.snapshots.between(*self._span(future)).num_links)

    def _inputs(self, future: int, flips: SnapshotFlips) -> Snapshots:
        (start, stop), links = self._span(future), flips.seen_by(future).links
        inside = links[(links[:, 0] >= start) & (links[:, 0] < stop)]
        return self.snapshots.between(start, stop).flipped(inside - (start, 0, 0))

    def _target(self, future: int) -> Snapshots:
        return self.snapshots.between(future, future + 1)

    def _restored(self, spec: ModelSpec, weights: Arrays) -> TemporalVictim:
        with seeded_torch(0):
            model = spec.build(*self.sizes, weights=weights).eval()
        return TemporalVictim.holding(spec, model, self._fullest_window, self.device)

    def _loss(
        self,
        victim: TemporalVictim,
        target: Snapshots,
        settings: LinkTraining,
        rng: np.random.Generator,
    ) -> Tensor:
        """The sum over all pairs, or for a model that scores them apart, an estimate of it."""
        if victim.window_call.decodes and target.num_nodes > settings.sampled_nodes:
            certain = np.union1d(victim.window.pairs, target.keys)
            luck = rng.random(target.num_nodes)
            sample = PairSample.drawn(target, certain, settings.sampled_nodes, luck)
        else:
            sample = self._all_pairs
        scores = finite(sample.scores(victim.predict()))
        # A dense model may regress on the adjacency matrix, but in PyG's manner these are logits.
        is_regression = victim.window_call.form == "matrices" and settings.loss == "squared"
        if not is_regression and ((scores < 0) | (scores > 1)).any():
            raise InputError(
                "the model's scores are no probabilities, so the loss would mistrain it. If they "
                "are logits, return their sigmoid()."
            )
        truth = torch.from_numpy(sample.marks(target.keys)).to(scores)
        each = _LOSSES[settings.loss](scores, truth, reduction="none")
        return (
            each.sum()
            if sample.weights is None
            else each @ torch.from_numpy(sample.weights).to(each)
        )

    def _target_seconds(self, spec: ModelSpec) -> float:
        return self.pass_cost(spec).seconds + costs.ranking_seconds(self.snapshots)
