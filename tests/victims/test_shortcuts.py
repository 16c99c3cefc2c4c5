import copy
import weakref
from functools import partial

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from robustbench_gnn.attacks import Objective
from robustbench_gnn.core.graph import Flips
from robustbench_gnn.data import BlockModel
from robustbench_gnn.models import MODELS
from robustbench_gnn.training.determinism import seeded_torch
from robustbench_gnn.victims.neighbourhoods import Subgraph
from robustbench_gnn.victims.shortcuts import features, messages, taking_shortcuts
from tests.victims.wrapping import victim_of

WORDS = BlockModel(nodes=40, classes=3, features=50, words=4).generate()
FLIPS = Flips(np.array([[0, 7], [3, 21], *WORDS.edges[5:7]]))
close = partial(assert_close, atol=2e-5, rtol=1e-4)


class Then(nn.Module):
    """A linear layer after a layer that has no weights."""

    def __init__(self, layer, inputs, outputs):
        super().__init__()
        self.layer, self.linear = layer, nn.Linear(inputs, outputs)

    def forward(self, x, edge_index):
        return self.linear(self.layer(x, edge_index))


LAYERS = {
    "gcn": pyg.GCNConv,
    "improved gcn": partial(pyg.GCNConv, improved=True, bias=False),
    "reversed gcn": partial(pyg.GCNConv, flow="target_to_source"),
    "raw gcn": partial(pyg.GCNConv, normalize=False),
    "sage": pyg.SAGEConv,
    "projecting sage": partial(pyg.SAGEConv, project=True, normalize=True),
    "reversed sage": partial(pyg.SAGEConv, flow="target_to_source"),
    "reversed projecting sage": partial(pyg.SAGEConv, project=True, flow="target_to_source"),
    "reversed gatv2": partial(pyg.GATv2Conv, flow="target_to_source"),
    "gin": lambda *sizes: pyg.GINConv(nn.Linear(*sizes)),
    "graph": partial(pyg.GraphConv, aggr="mean"),
    "gat": partial(pyg.GATConv, heads=2, concat=False),
    "gatv2": partial(pyg.GATv2Conv, heads=3, concat=False),
    "sgc": partial(pyg.SGConv, K=2),
    "ssgc": partial(pyg.SSGConv, alpha=0.1, K=2),
    "tag": pyg.TAGConv,
    "cheb": partial(pyg.ChebConv, K=3),
    "arma": partial(pyg.ARMAConv, num_stacks=2),
    "cluster": pyg.ClusterGCNConv,
    "mixhop": partial(pyg.MixHopConv, powers=[2]),
    "appnp": partial(Then, pyg.APPNP(3, 0.1)),
    "light": partial(Then, pyg.LGConv()),
    "simple": partial(Then, pyg.SimpleConv("mean", "self_loop")),
    "max": partial(pyg.SAGEConv, aggr="max"),
}


class Two(nn.Module):
    """`habit` replaces the first layer's call."""

    def __init__(self, layer=pyg.GCNConv, habit=None):
        super().__init__()
        self.first, self.second, self.habit = layer(50, 8), layer(8, 3), habit
        self.linear, self.norm = nn.Linear(50, 8), nn.BatchNorm1d(50)

    def forward(self, x, edge_index):
        hidden = self.habit(self, x, edge_index) if self.habit else self.first(x, edge_index)
        return self.second(hidden.tanh(), edge_index)


def history(model, has_shortcuts):
    """All that a training and some queries show of a copy of the model."""
    victim, seen = victim_of(copy.deepcopy(model), WORDS), []
    model, rows = victim.model, np.arange(60) % 40
    if not has_shortcuts:
        victim._shortcuts._are_borne = False
    directed = np.ascontiguousarray(WORDS.edges.T + 15)
    with seeded_torch(1), taking_shortcuts():
        for _ in range(2):
            model.train()
            victim.forward().square().mean().backward()
            for parameter in (each for each in model.parameters() if each.grad is not None):
                seen.append(parameter.grad.clone())
                parameter.data -= 0.01 * parameter.grad
            model.eval()
            seen += [victim.logits(), victim.logits(FLIPS)]
            seen.append(victim.subgraph_logits(Subgraph(rows, directed, directed[0])))
        if victim.relaxation:
            weight = torch.linspace(0, 1, WORDS.num_edges).requires_grad_()
            logits = victim.relaxed_logits(WORDS.edges, weight)
            seen += [logits, *torch.autograd.grad(logits.square().mean(), weight)]
    return [*seen, victim.tensors.x, model.state_dict()], victim


def assert_unchanged(model, is_borne=True):
    (quick, victim), (plain, _) = history(model, True), history(model, False)
    close(quick, plain, equal_nan=True)
    assert victim._shortcuts._are_borne == is_borne


@pytest.mark.parametrize("layer", LAYERS)
def test_a_stock_layer_gives_its_plain_outputs_and_gradients(layer):
    torch.manual_seed(0)
    assert_unchanged(Two(LAYERS[layer]))


def before_first(change):
    def habit(model, x, edge_index):
        change(model, x)
        return model.first(x, edge_index)

    return habit


def overwriting_a_layers_input(model, x, edge_index):
    hidden = model.linear(x)
    hidden += pyg.SimpleConv()(hidden, edge_index)
    return hidden


def under_autocast(model, x, edge_index):
    with torch.autocast("cpu"):
        return model.first(x, edge_index).float()


def with_weighted_loops(model, x, edge_index):
    edges = torch.cat([edge_index, torch.tensor([[1], [1]])], 1)
    return model.first(x, edges, torch.full([edges.shape[1]], 3.0))


def scripted(model, x, edge_index):
    unit = torch.jit.CompilationUnit("def doubled(x):\n    return x * 2\n")
    return model.first(unit.doubled(x), edge_index)


def with_a_tangent(model, x, edge_index):
    weight = model.linear.weight.detach().T
    with forward_ad.dual_level():
        plain, dual = x @ weight, x @ forward_ad.make_dual(weight, weight.square())
        return plain + forward_ad.unpack_dual(dual).tangent


def insisting_on_a_plain_tensor(model, x):
    assert type(x) is torch.Tensor


HABITS = {
    "scales in place": before_first(lambda model, x: x.mul_(1.1)),
    "writes through a view": before_first(lambda model, x: x[3].numpy().__iadd__(0.1)),
    "changes weights": before_first(lambda model, x: model.first.lin.weight.data.mul_(1.1)),
    "keeps its input": before_first(lambda model, x: setattr(model, "x", x)),
    "overwrites a product": lambda model, x, edges: (x @ model.linear.weight.T).add_(1),
    "overwrites an input": overwriting_a_layers_input,
    "batch norm": lambda model, x, edges: model.first(model.norm(x), edges),
    "converts": lambda model, x, edges: model.first(x.double().float().to(x.device), edges),
    "random in eval": lambda m, x, e: m.first(functional.dropout(x, 0.5, not m.training), e),
    "drops in place": lambda m, x, e: m.first(functional.dropout(x, 0.1, m.training, True), e),
    "autocast": under_autocast,
    "weighted loops": with_weighted_loops,
    "weights below 0": lambda m, x, e: m.first(x, e, torch.full([e.shape[1]], -0.01)),
    "scripted": scripted,
    "forward mode": with_a_tangent,
    "tied residual": lambda m, x, e: m.first(x, e) + x @ m.first.lin.weight.T,
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("habit", HABITS)
def test_a_model_with_odd_habits_computes_what_it_would(habit):
    torch.manual_seed(0)
    assert_unchanged(Two(habit=HABITS[habit]))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.first.register_message_forward_hook(lambda *given: given[2].relu()),
        lambda model: model.first.lin.register_forward_pre_hook(lambda _, given: given[0] + 1),
        lambda model: model.first.aggr_module.register_forward_hook(lambda *given: 2 * given[2]),
        lambda model: setattr(model.first, "update", lambda inputs: inputs.relu()),
        lambda model: nn.utils.parametrizations.spectral_norm(model.first.lin),
        lambda model: model.double(),
        lambda model: model.bfloat16(),
    ],
)
def test_hooks_parametrisations_and_other_precisions_keep_their_effect(change):
    torch.manual_seed(0)
    change(model := Two())
    assert_unchanged(model)


@pytest.mark.parametrize(
    "habit",
    [
        before_first(insisting_on_a_plain_tensor),
        lambda model, x, edges: checkpoint(model.first, x, edges, use_reentrant=False),
    ],
)
def test_a_model_that_fails_with_shortcuts_is_called_plainly(habit):
    assert_unchanged(Two(habit=habit), is_borne=False)


def test_a_compiled_model_takes_no_shortcuts():
    model = Two()
    model.first.compile(backend="eager")
    assert not victim_of(model, WORDS)._shortcuts._are_borne


def test_the_features_are_freed_with_their_victim():
    victim = victim_of(Two(), WORDS)
    with taking_shortcuts():
        victim.forward()
    x = weakref.ref(victim.tensors.x)
    del victim
    assert x() is None


def test_an_edge_to_a_missing_node_is_refused_as_ever():
    victim = victim_of(Two(pyg.SAGEConv, lambda m, x, edges: m.first(x, edges + 1)), WORDS)
    with taking_shortcuts(), pytest.raises(IndexError):
        victim.forward()


def test_sparse_dropout_keeps_the_share_and_the_scale_of_the_dense_one():
    x = torch.tensor(WORDS.inputs.toarray()).repeat(50, 1)
    torch.manual_seed(0)
    dropped = functional.dropout(features.ConstantFeatures(x).whole(is_training=True), 0.75)
    weight = torch.randn(4, 50)
    product, kept = functional.linear(dropped, weight), dropped != 0
    close(product, dropped.clone() @ weight.T)
    close(dropped[kept], 4 * x[kept])
    assert kept.sum() / (x != 0).sum() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("layer", ["gcn", "sage"])
@pytest.mark.parametrize("is_search", [True, False])
def test_a_search_multiplies_the_features_once_and_a_score_takes_no_shortcut(
    monkeypatch, layer, is_search
):
    calls = []
    for module, name in (features, "project"), (messages, "weighted_sum"):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, f=real, n=name: calls.append(n) or f(*a))
    victim = victim_of(Two(LAYERS[layer]).eval().requires_grad_(False), WORDS)
    before = set(vars(victim.model.first)) | {"propagate"}
    asked = Objective.of(victim, np.arange(3), np.zeros(3, int)) if is_search else victim
    for count in range(3):
        asked.logits(FLIPS.first(count))
    assert calls.count("project") == is_search * {"gcn": 1, "sage": 2}[layer]
    assert calls.count("weighted_sum") == is_search * 6
    assert set(vars(victim.model.first)) <= before


STACKS = ["gcn", "gat", "median", "sage", "gprgnn", "rung"]


@pytest.mark.parametrize("name", [*STACKS, "sgformer", "jaccard", "gnnguard", "grand"])
def test_a_search_on_our_own_model_gets_the_very_logits_of_a_score(name):
    torch.manual_seed(0)
    victim = victim_of(MODELS[name](50, 3).eval(), WORDS)
    assert victim.tensors.x.layout == torch.sparse_csr
    objective = Objective.of(victim, np.arange(3), np.zeros(3, int))
    directed = np.ascontiguousarray(WORDS.edges.T + 15)
    piece = Subgraph(np.arange(60) % 40, directed, directed[0])
    for count in range(3):
        assert torch.equal(objective.logits(FLIPS.first(count)), victim.logits(FLIPS.first(count)))
        with torch.no_grad():
            assert np.array_equal(
                victim.subgraph_logits(piece), victim.forward(victim.tensors_on(piece))
            )
        for parameter in victim.model.parameters():  # as a training without autograd writes them
            parameter.detach().numpy()[...] *= 1.1 if count else 1


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.parametrize("words", [4, 80])
def test_a_search_on_our_own_model_multiplies_the_features_once(monkeypatch, name, words):
    graph = BlockModel(nodes=40, classes=3, features=80, words=words).generate()
    calls, real = [], features.project
    monkeypatch.setattr(features, "project", lambda *given: calls.append(1) or real(*given))
    victim = victim_of(MODELS[name](80, 3).eval(), graph)
    objective = Objective.by_queries(victim, np.arange(3), np.zeros(3, int))
    for count in range(3):
        objective.logits(FLIPS.first(count))
    assert len(calls) == (2 if name == "sage" else 1)
    assert victim._shortcuts._features.are_intact


def test_a_search_counts_the_votes_that_our_voting_model_would():
    model = MODELS["bounded-vote"](50, 3)
    model.train_on(WORDS.subgraph(np.arange(30)), np.arange(15), np.arange(15, 30))
    victim = victim_of(model, WORDS)
    objective = Objective.by_queries(victim, np.arange(3), np.zeros(3, int))
    flips = Flips(np.vstack([WORDS.edges[::3], [[0, 39], [38, 1], [2, 7]]]))
    expected = [victim.logits(flips.first(count)) for count in (0, 1, len(flips))]
    assert (victim.voting_form.votes == -1).any()
    assert not torch.equal(expected[0], expected[2])
    objective.logits(flips)
    model.forward = None  # No further pass is made.
    for count, logits in zip((0, 1, len(flips)), expected, strict=True):
        assert torch.equal(objective.logits(flips.first(count)), logits)
