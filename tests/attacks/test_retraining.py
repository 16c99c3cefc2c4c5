"""The attacker's own copies of a model, and the work that they are spared."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from robustbench_gnn import Flips
from robustbench_gnn.attacks.retraining import Retraining, _Copies
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.models import GCN, MODELS
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec
from robustbench_gnn.victims.averaged import averaged_if_random
from robustbench_gnn.victims.gradients import GradientProbe
from tests.names import NODE_MODELS
from tests.victims.wrapping import victim_of

SPEC = ModelSpec(GCN, {"epochs": 10})


@pytest.fixture
def task(graph, split):
    return NodeTask(graph, split)


def test_a_query_by_training_repeats_neither_the_clean_training_nor_the_latest(task):
    target, trainings = task.attackers_view(Retraining(), Checkpoint(SPEC, {})), Counter()

    def counted(flips, **settings):
        trainings[len(flips)] += 1
        return target.retrained(flips, **settings)

    copies = _Copies(replace(target, retrained=counted), [{}])
    copies.retrained(Flips(task.graph.edges[:5]))
    for count in 0, 5, 9:
        flips = Flips(task.graph.edges[:count])
        wanted = target.retrained(flips).logits(flips)
        assert torch.equal(copies.asked_by_training().logits(flips), wanted)
    assert trainings == {0: 1, 5: 1, 9: 1}


def test_a_copy_looks_for_its_gradient_once_and_only_when_it_is_used(task, monkeypatch):
    target, flips = task.attackers_view(Retraining(), Checkpoint(SPEC, {})), Flips([[0, 1]])
    probes, probe = [], GradientProbe.best_relaxation
    monkeypatch.setattr(GradientProbe, "best_relaxation", lambda it: probes.append(it) or probe(it))
    copy = target.retrained(flips)
    wanted = copy.logits(flips)
    assert not probes
    edges = task.graph.flipped(flips).edges
    for _ in range(2):
        found = copy.relaxed_logits(edges, torch.ones(len(edges), requires_grad=True))
    torch.testing.assert_close(found, wanted)
    assert (found.requires_grad, len(probes)) == (True, 1)
    assert np.array_equal(copy.nodes, target.objective.nodes)


@pytest.mark.parametrize("name", NODE_MODELS)
def test_no_built_in_model_draws_in_eval_mode(graph, name):
    """So a restored copy of one is not tried for that."""
    victim = victim_of(MODELS[name](30, 3).eval(), graph)
    assert averaged_if_random(victim) is victim


@pytest.mark.parametrize(("noise", "asks_by_training"), [(0, True), (100, False)])
def test_copies_that_miss_only_by_noise_are_still_asked(task, noise, asks_by_training):
    """Retraining moves the ends of the flips far from the forecast, and noise moves every node."""
    target, trainings = task.attackers_view(Retraining(), Checkpoint(SPEC, {})), []
    clean = target.retrained(target.take([], 0))

    def retrained(flips):
        trainings.append(len(flips))
        shape, generator = clean.logits(flips).shape, torch.manual_seed(len(trainings))
        shift = noise * torch.randn(shape, generator=generator)
        shift[np.unique(flips.pairs), 0] += 20
        return replace(clean, logits=lambda asked: clean.logits(asked) + shift * bool(len(flips)))

    Retraining()(replace(target, retrained=retrained), 20, np.random.default_rng(0))
    assert (trainings != [0, 10, 20]) == asks_by_training
