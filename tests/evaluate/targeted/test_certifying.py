from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from robustbench_gnn import Flips, Graph
from robustbench_gnn.certificates.smoothing import Smoothing
from robustbench_gnn.evaluate.targeted import judging
from robustbench_gnn.records.run.targets import Outcome
from robustbench_gnn.records.scores import worst_of
from robustbench_gnn.threats.limits import Limits
from robustbench_gnn.threats.scope import Targeting
from robustbench_gnn.victims.smoothed.victim import SmoothedVictim
from tests.victims.wrapping import victim_of

STARS, DROP = 500, 0.78


class Brittle(torch.nn.Module):
    """Class 0 for a node with a neighbour, unless one is marked: the worst model for the noise."""

    def forward(self, x, edge_index):
        source, target = edge_index
        is_right = torch.zeros(len(x))
        is_right[target] = 1
        is_right[target[x[source, 0] == 2]] = 0
        return torch.column_stack([is_right, 1 - is_right])


def stars(leaves, alpha=0.1, samples=200, limits=Limits(), indirect=False):
    """Each centre has its own noise, and an exact share of 1 − DROP^leaves. Node 0 is marked."""
    centres = 1 + (leaves + 1) * np.arange(STARS)
    edges = [(centre, centre + leaf + 1) for centre in centres for leaf in range(leaves)]
    labels = np.array([1] + [0] * (STARS * (leaves + 1)))
    graph = Graph.from_edges(edges, labels, 1 + labels[:, None])
    voter = SmoothedVictim(victim_of(Brittle(), graph), Smoothing(0, DROP, samples, alpha))
    votes = voter.poll()(range(samples))
    outcomes = judging.unattacked(graph, torch.tensor(votes), centres)
    return voter, list(judging.certified(voter, votes, outcomes, Targeting(), limits, indirect))


@pytest.mark.parametrize(("leaves", "flips"), [(2, 0), (4, 1), (6, 2)])
def test_the_best_attack_breaks_certificates_no_more_often_than_alpha(leaves, flips):
    """Each edge to a marked node takes a share of 1 − DROP of the votes that are left."""
    assert (1 - DROP**leaves) * DROP**flips < 0.5 < (1 - DROP**leaves) * DROP ** (flips - 1)
    _, outcomes = stars(leaves)
    assert np.mean([each.is_proven_against(flips) for each in outcomes]) <= 0.1
    if flips:
        assert np.mean([each.is_proven_against(flips - 1) for each in outcomes]) > 0.9


def test_the_class_is_chosen_on_other_samples_than_those_counted():
    """One vote of one proves a share of alpha, two of two its root: here more than a half."""
    _, outcomes = stars(3, alpha=0.3, samples=2)
    unanimous = [each for each in outcomes if abs(each.margin) > 0.5]
    assert 0.3 < np.mean([each.abstains for each in unanimous]) < 0.7


def test_a_certificate_covers_the_flips_that_the_attacker_may_make():
    def radius(**named):
        return np.median([each.certified_flips for each in stars(12, **named)[1]])

    assert radius() == radius(limits=Limits("add")) == 2
    assert radius(limits=Limits("remove")) == 5


def test_a_close_vote_cannot_overturn_a_certificate_and_a_clear_one_does():
    def lost(leaves, proven):
        voter, outcomes = stars(leaves, alpha=0.001)
        claims = [replace(each, certified_flips=proven) for each in outcomes[:12]]
        verdicts = [judging.verdict(voter, each, Flips([(0, each.node)])) for each in claims]
        return sum(int(logits.argmax()) for logits in verdicts)

    assert lost(4, proven=1) == 0 < 3 < lost(4, proven=0)  # The true share is 0.49.
    assert lost(1, proven=1) == 12


def test_an_ensemble_keeps_the_weakest_certificate():
    held = Outcome(0, 1, 0, 1, 1, 0, None, certified_flips=1, abstains=False)
    worst = worst_of([held, replace(held, flips_needed=5, certified_flips=4)])
    assert (worst.flips_needed, worst.certified_flips) == (5, 1)


@pytest.fixture
def smoothed(config):
    model = {"name": "smoothed", "base": "gcn", "epochs": 100, "samples": 200, "alpha": 0.01}
    del config["budgets"]
    return config | {"models": [model], "targeted": {"count": 8, "flips": [1, 2, 6]}}


@pytest.mark.parametrize(("name", "threat"), [("annealing", "evasion"), ("prbcd", "inductive")])
def test_attacks_on_a_smoothed_gcn_work_beyond_its_certificates_and_not_within(
    smoothed, run, tmp_path, monkeypatch, name, threat
):
    # The bounds are those of the victim at its best epoch, however early that is.
    monkeypatch.setattr("robustbench_gnn.core.early_epochs.FEW_TO_VALIDATE", 0)
    attack = {"name": name, "scope": "targeted", "threat": threat}
    results = run(smoothed | {"attacks": [attack]}).results
    curves = results.pivot(index="budget", columns="metric", values="value")
    accuracy, certified = curves["accuracy"], curves["certified_accuracy"]
    assert (certified <= accuracy).all()
    assert certified[2] > 0.3
    assert accuracy[6] < accuracy[0] / 2
    targets = pd.read_csv(tmp_path / "out/targets.csv")
    assert (targets["certified_flips"] >= 1).mean() == certified[1]
    assert not (targets["flips_needed"] <= targets["certified_flips"]).any()


def test_poisoning_is_not_certified(smoothed, run):
    smoothed |= {"targeted": {"count": 2, "flips": [1], "targets": "margins"}}
    smoothed["models"][0] |= {"epochs": 10, "samples": 20}
    results = run(smoothed | {"attacks": [{"name": "nettack", "threat": "poisoning"}]}).results
    assert set(results["metric"]) == {"accuracy"}
