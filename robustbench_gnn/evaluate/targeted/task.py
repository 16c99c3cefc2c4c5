"""Node classification under attacks on one node at a time, each from the clean graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from torch import Tensor

from robustbench_gnn.attacks import Target
from robustbench_gnn.attacks.self_training import guess_labels
from robustbench_gnn.core.errors import InputError, rounded_percent
from robustbench_gnn.core.graph import UNLABELLED, Arrays, Flips, Indices
from robustbench_gnn.core.notes import Note
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.core.seeds import generator_for
from robustbench_gnn.evaluate.node import costs
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.evaluate.targeted import choice, judging
from robustbench_gnn.evaluate.targeted.attempts import Attempt, Attempts, attempts_on, narrowed
from robustbench_gnn.evaluate.targeted.shortlist import shortlist_caveats
from robustbench_gnn.evaluate.task import Progress, Task
from robustbench_gnn.records.run.targets import Outcome
from robustbench_gnn.threats.scope import TARGETED, USUAL_COUNT, Targeting
from robustbench_gnn.training.determinism import seeded_torch
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec
from robustbench_gnn.traits import AttackTraits, Cost, Method, Settings
from robustbench_gnn.victims.checks import specimen
from robustbench_gnn.victims.smoothed.victim import SmoothedVictim, as_logits
from robustbench_gnn.victims.victim import Victim


@dataclass(frozen=True, eq=False)
class TargetedTask(NodeTask):
    """One attack and one judgement serve all budgets, so its methods ignore their `rate`.

    The user's own targets are those of the threat model's limits.
    """

    targeting: Targeting = field(default_factory=Targeting)
    indirect: bool = False
    clean: tuple[Outcome, ...] = ()  # of the victim's targets, once they have been judged
    perturbation: type[GraphChanges] = field(default=Attempts, kw_only=True)

    track = TARGETED

    @classmethod
    def on(cls, task: Task, targeting: Targeting, indirect: bool) -> Self:
        """Make the targeted task with the data, the split and the threat model of a node task."""
        assert isinstance(task, NodeTask)
        shared = task.graph, task.split, targeting, indirect
        return cls(*shared, threat=task.threat, device=task.device)

    @property
    def digest(self) -> str:
        return super().digest + repr((self.targeting, self.indirect))

    def for_training(self) -> Task:
        """Return the node track's task, so that both tracks judge the same trained models."""
        return NodeTask(
            self.graph, self.split, threat=self.threat, device=self.device
        ).for_training()

    def for_attack(self, traits: AttackTraits) -> Self:
        """Whatever the attack, its flips are stored as attempts."""
        return self

    def free_pairs(self) -> None:
        """A target that has no pair left just gets fewer flips."""

    def check_threat(self) -> None:
        if not self.graph.num_edges:
            raise InputError(
                "the graph has no edges, so a model cannot learn to use any, and an attack on "
                "them shows nothing. Check the file of edges."
            )
        super().check_threat()
        unlabelled = self.targets[self.graph.labels[self.targets] == UNLABELLED]
        if len(unlabelled):
            raise InputError(
                f"the target {self.node_ids[unlabelled[0]]} has no label, so it cannot be right or "
                f"wrong ({len(unlabelled):,} such targets). List labelled nodes only."
            )

    @cached_property
    def targets(self) -> Indices:
        """The targets. If they depend on the victim, as many others stand in until it exists."""
        if listed := [each.node for each in self.clean] or self.threat.limits.targets:
            return np.array(listed)
        nodes, count = self._candidates(), self.targeting.count
        if self.targeting.rule == "hubs":
            return choice.hubs(nodes, self.graph.degrees, count, self._rng())
        return choice.by_degrees(nodes, self.graph.degrees, count or USUAL_COUNT, self._rng())

    def _candidates(self) -> Indices:
        """The nodes among which a rule chooses. Where one class is sought, only it has to hide."""
        scored = self.threat.scored(self.graph, self.split)
        if self.graph.positive is None:
            return scored
        return scored[self.graph.labels[scored] == self.graph.positive]

    def _rng(self) -> np.random.Generator:
        return generator_for(0, f"targets of {self.split.digest}")

    def after(self, clean: Settings) -> Self:
        return replace(self, clean=outcomes_in(clean))

    @cached_property
    def _sizes(self) -> dict[int, list[int]]:
        """The flips to try on each target. Under poisoning each try costs a training."""
        degrees = self.graph.degrees[self.targets].tolist()
        sizes = (self.targeting.sizes(degree, self.threat.poisons) for degree in degrees)
        return dict(zip(self.targets.tolist(), sizes, strict=True))

    @property
    def most_attempts(self) -> int:
        return sum(map(len, self._sizes.values()))

    @property
    def most_retrainings(self) -> int:
        return self.most_attempts if self.threat.poisons else 0

    def name_of(self, rate: float) -> str:
        return self.targeting.name_of(rate)

    def progress_bar(self, rate: float) -> tuple[int, str]:
        return len(self.targets), "target"

    def budget(self, rate: float) -> int:
        degrees = self.graph.degrees[self.targets].tolist()
        return sum(self.targeting.flips(rate, degree) for degree in degrees)

    def attack(
        self,
        attack: Method,
        rate: float,
        rng: np.random.Generator,
        victim: Victim | Checkpoint | None = None,
        progress: Progress = Progress(),
    ) -> Attempts:
        limits = replace(self.threat.limits, targets=tuple(self.targets.tolist()))
        task = self.under(replace(self.threat, limits=limits))
        view = task.attackers_view(attack, victim)
        if prepared := AttackTraits.of(attack).prepared:
            attack = prepared(view)
        knows_verdict = not (self.threat.poisons or progress.transfers)
        # A target draws the same numbers whichever others there are.
        seed, attempts = int(rng.integers(2**32)), list[Attempt]()
        for node, label in zip(self._sizes, self._labels_to_lose(view).tolist(), strict=True):
            if target := narrowed(view, node, label, self.indirect):
                own_rng = np.random.default_rng([seed, node])
                with seeded_torch(0, self.device):
                    attempts += attempts_on(
                        attack, target, self._sizes[node], own_rng, knows_verdict
                    )
            progress.on_flip()
        if attempts:
            task.require_steady(view, victim, attempts[-1].flips)
        return Attempts.of(attempts)

    def _labels_to_lose(self, view: Target) -> Indices:
        """Return the labels of the targets: the true ones, or a poisoner's guesses."""
        if view.objective:
            return view.objective.labels
        _, known = self.threat.goal(self.graph, self.split)
        if (known[self.targets] == UNLABELLED).any():
            known = guess_labels(view)
        return known[self.targets]

    def judge(self, victim: Checkpoint, flips: GraphChanges, rate: float, seed: int) -> Settings:
        """Find what becomes of each target: on the clean graph, or `after` that under attack."""
        assert isinstance(flips, Attempts)
        found = self.attacked(victim, seed, self.clean, flips) if rate else self.unattacked(victim)
        return {"targets": [asdict(outcome) for outcome in found]}

    def unattacked(self, victim: Checkpoint) -> list[Outcome]:
        model = self.restore(*victim)
        with seeded_torch(0, self.device):
            if isinstance(model, SmoothedVictim):
                return self._voted(model)
            logits = model.logits(self.flips())
        outcomes = judging.unattacked(self.graph, logits, self._chosen_by(lambda: logits))
        if self.threat.poisons or (form := model.voting_form) is None:
            return outcomes
        terms = self.targeting, self.threat.limits, self.indirect
        return list(judging.solved(form, self.graph, outcomes, *terms))

    def _voted(self, smoothed: SmoothedVictim) -> list[Outcome]:
        """Return a smoothed model's clean outcomes. Other samples than these choose the targets."""
        samples = range(smoothed.smoothing.samples)
        votes = smoothed.poll()(samples)
        targets = self._chosen_by(
            lambda: as_logits(smoothed.poll(purpose="choosing targets")(samples))
        )
        outcomes = judging.unattacked(self.graph, as_logits(votes), targets)
        if self.threat.poisons:
            return outcomes
        terms = self.targeting, self.threat.limits, self.indirect
        return list(judging.certified(smoothed, votes, outcomes, *terms))

    def _chosen_by(self, logits: Callable[[], Tensor]) -> Indices:
        """The targets, given the victim's logits on the clean graph."""
        if not self.targeting.depends_on_victim:
            return self.targets
        graph, count = self.graph, self.targeting.count or USUAL_COUNT
        margins = judging.margins(logits(), graph.labels)
        return choice.by_margins(self._candidates(), graph.degrees, margins, count, self._rng())

    def attacked(
        self, victim: Checkpoint, seed: int, clean: Sequence[Outcome], attempts: Attempts
    ) -> Iterator[Outcome]:
        """Under poisoning the victim is trained anew for each attempt, from the same `seed`."""
        trained = self.restore(*victim)

        def logits_after(outcome: Outcome, flips: Flips) -> Tensor:
            model, spec = trained, victim.spec
            if self.threat.poisons:
                weights = self.fit(spec, flips, seed).weights
                model = self.restore(spec, weights, first=flips)
            with seeded_torch(0, self.device):
                seen = flips if spec.traits.uses_edges else self.flips()
                if isinstance(model, SmoothedVictim):
                    return judging.verdict(model, outcome, seen)
                return model.logits(seen)[outcome.node]

        for outcome in clean:
            own = attempts.on(outcome.node)
            yield judging.attacked(outcome, own, partial(logits_after, outcome))

    def flips(self, stored: Arrays | None = None, rate: float = 0) -> Attempts:
        return Attempts(**stored) if stored else Attempts.of([])

    @classmethod
    def attack_caveats(cls, splits: Sequence[Self]) -> Iterator[Note]:
        aim, degrees = splits[0].targeting, [task.graph.degrees[task.targets] for task in splits]
        every = np.concatenate(degrees).tolist()
        if idle := sum(not aim.flips(aim.budgets[-1], degree) for degree in every):
            yield Note(
                "no-flip",
                f"has no flip for {rounded_percent(idle / len(every))} of the targets, as "
                f"{aim.name_of(aim.budgets[-1])} rounds down to 0. They count as if they held",
            )

    def search_caveats(self, attack: Method, spec: ModelSpec) -> Iterator[Note]:
        """Say if `annealing` cannot try every direct flip. A model with random weights shows it."""
        traits = spec.traits
        if self.indirect or self.threat.poisons or traits.transductive or not traits.uses_edges:
            return
        untrained = partial(specimen, spec.shortened(), self.graph, self.split)
        with seeded_torch(0):
            caveats = list(shortlist_caveats(attack, self.graph, untrained))
        yield from caveats

    def judge_seconds(self, spec: ModelSpec) -> float:
        if spec.smoothing:
            return self.most_attempts * costs.node_seconds(self.graph, spec.traits, spec.smoothing)
        return self.most_attempts * self.score_seconds(spec)

    def attack_cost(self, traits: AttackTraits, flips: int) -> Cost:
        """Estimate the attack on all targets, which together have that many `flips`."""
        count = len(self.targets)
        estimate = traits.estimate_node_cost or partial(super().attack_cost, traits)
        one: Cost = estimate(-(-flips // count))
        runs = count if traits.nested else self.most_attempts
        return one._replace(seconds=runs * one.seconds, passes=runs * one.passes)


def outcomes_in(judged: Settings) -> tuple[Outcome, ...]:
    """Read back what `TargetedTask.judge` returned."""
    return tuple(Outcome(**fields) for fields in judged["targets"])
