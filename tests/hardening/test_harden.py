"""What `harden` learns from, what it leaves alone, and what it reports."""

import pickle
from copy import deepcopy
from functools import cache
from itertools import count

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.nn import SAGEConv

from robustbench_gnn import InputError, Victim, audit, harden
from robustbench_gnn.hardening.attacker import AccountAttacker
from robustbench_gnn.hardening.training import Trainer
from robustbench_gnn.report.audit.hardening import shortfalls
from tests.auditing.theirs import NODES, Attending, Sage, Weighing, chances, payments, trained
from tests.victims.typed import shop

pytestmark = pytest.mark.filterwarnings("ignore::robustbench_gnn.ResultWarning")

BRIEF = {"epochs": 2, "max_flips": 1, "curves": False, "progress": False, "tolerance": 0.9}
ONE = BRIEF | {"targets": ["a44"]}
trained = cache(trained)


def marked():
    data, numbers = payments(), torch.arange(NODES)
    data.val_mask, data.test_mask = (numbers >= 20) & (numbers < 32), numbers >= 32
    return data


def are_equal(first, second):
    first, second = first.state_dict(), second.state_dict()
    return first.keys() == second.keys() and all(torch.equal(first[n], second[n]) for n in first)


@pytest.fixture(scope="module")
def hard():
    return harden(trained(Sage), marked(), **BRIEF | {"epochs": 20})


@pytest.fixture
def flips_made(monkeypatch):
    """The accounts and the table of flips of each training step."""
    made, attack = [], AccountAttacker.attack

    def watched(attacker):
        nodes, labels, flips = attack(attacker)
        made.append((nodes, attacker._trainee.victim.data.table(flips)))
        return nodes, labels, flips

    monkeypatch.setattr(AccountAttacker, "attack", watched)
    return made


def test_the_after_is_what_an_audit_of_the_returned_model_finds(hard):
    again = audit(
        hard.model, marked(), targets="flagged", max_flips=1, curves=False, progress=False
    )
    assert type(hard.model) is Sage
    assert not are_equal(hard.model, trained(Sage))
    assert again.record == hard.after.record


def test_the_hardened_model_and_the_control_flag_as_many_nodes_as_before(hard):
    flags = [int((chances(m, marked())[20:] >= 0.5).sum()) for m in (trained(Sage), hard.model)]
    assert set(flags) == set(hard.record.flags.values()) == {flags[0]}


def test_edges_are_counted_on_the_first_accounts_and_one_that_is_lost_needs_none(hard):
    record, caught = hard.record.model_copy(deep=True), hard.before.targets["target"]
    assert set(hard.needed.index) == set(caught)
    first, second, *_ = record.audits["before"].accounts
    stranger = first.model_copy(update={"id": "newly caught"})
    record.audits["after"].accounts = [stranger, second.model_copy(update={"changes": []})]
    assert record.needed("after") == [0, np.inf, *[0] * (len(caught) - 2)]


def test_a_hardening_that_the_test_nodes_do_not_bear_out_gets_a_warning(hard):
    record = hard.record.model_copy(deep=True, update={"settings": {"tolerance": 0.03}})
    before = record.audits["before"]
    after = record.audits["after"] = before.model_copy(deep=True)
    assert [note.code for note in shortfalls(record)] == ["no-gain"]
    before.accounts[0].changes, after.accounts[0].changes = [None], []
    assert not list(shortfalls(record))
    after.clean["average_precision"] -= 0.04
    assert [note.code for note in shortfalls(record)] == ["costly"]


def test_catching_another_account_in_place_of_one_that_is_lost_is_no_loss(hard):
    record = hard.record.model_copy(deep=True)
    before = record.audits["before"]
    after = record.audits["after"] = before.model_copy(deep=True)
    for account in *before.accounts, *after.accounts:
        account.changes = [None]
    after.accounts[0].id, after.accounts[0].changes = "newly caught", []
    caught, positives = len(before.accounts), int(marked().y[32:].sum())
    assert record.mean_needed("after") == (caught - 1) / caught
    assert record.mean_needed_by_positives("before") == caught / positives
    assert record.mean_needed_by_positives("after") == (caught + 1) / positives
    assert not list(shortfalls(record))


def test_the_loss_holds_on_to_the_right_decisions_on_training_nodes_and_to_no_other(monkeypatch):
    data, model, slopes, regressions = marked(), trained(Sage), [], Trainer._regressions
    data.y[:2] = 1 - data.y[:2]

    def watched(trainer, logits):
        loss = regressions(trainer, logits)
        slopes.append(torch.autograd.grad(loss, logits, retain_graph=True)[0][:, 1])
        return loss

    monkeypatch.setattr(Trainer, "_regressions", watched)
    harden(model, data, **ONE | {"epochs": 1})
    were_right = data.train_mask & ((chances(model, data) >= 0.5) == data.y)
    assert 0 < were_right.sum() < data.train_mask.sum()
    assert torch.equal(slopes[0].sign(), (1.0 - 2 * data.y) * were_right)


class Peeking(Sage):
    """It reads every label, and has batch norm, dropout and a frozen layer."""

    def __init__(self):
        super().__init__()
        self.norm, self.dropout = nn.BatchNorm1d(8), nn.Dropout(0.5)
        self.first.requires_grad_(False)

    def forward(self, data):
        x = data.x + 0.1 * nn.functional.one_hot(data.y, 4)
        hidden = self.dropout(self.norm(self.first(x, data.edge_index)).relu())
        return self.second(hidden, data.edge_index)


def peeking():
    model = Peeking()
    model.load_state_dict(trained(Sage).state_dict(), strict=False)
    return model


@pytest.mark.parametrize("make", [marked, payments], ids=["val_mask", "none"])
def test_no_label_of_a_test_node_or_a_target_reaches_the_weights(make):
    data, other = make(), make()
    other.y[other.test_mask] = other.y[other.test_mask].roll(1)
    other.y[4] = 0
    options = BRIEF | {"targets": ["a4"]}
    first, second = (harden(peeking(), each, **options).model for each in (data, other))
    assert are_equal(first, second)
    assert not are_equal(first, peeking())


def test_only_what_the_owner_left_to_train_changes_and_only_in_the_copy():
    model, data, state = peeking(), marked(), torch.get_rng_state()
    hardened = harden(model, data, **ONE).model
    assert torch.equal(state, torch.get_rng_state())
    assert model.training
    assert are_equal(model, peeking())
    assert all(torch.equal(data[name], marked()[name]) for name in ("x", "y", "edge_index"))
    was = model.state_dict()
    changed = {n for n, values in hardened.state_dict().items() if not torch.equal(values, was[n])}
    trainable = [{n for n, p in m.named_parameters() if p.requires_grad} for m in (model, hardened)]
    assert changed == trainable[0] == trainable[1]
    assert vars(hardened).keys() == vars(model).keys()


class Median(Sage):
    def __init__(self):
        super().__init__()
        self.first = SAGEConv(4, 8, aggr="median")


def test_the_returned_model_can_be_saved_and_served_without_this_package():
    hardened = harden(trained(Median), marked(), **ONE).model
    assert b"robustbench_gnn" not in pickle.dumps(hardened)


class Scoring:
    def __init__(self):
        self.net = deepcopy(trained(Sage))

    def anomaly(self, x, edge_index):
        return 3 * self.net(x, edge_index).sigmoid()

    @torch.no_grad()
    def served(self, x, edge_index):
        return self.net(x, edge_index)


def in_logs(model, data):
    return model(data.x, data.edge_index, data.edge_weight).log_softmax(1)


@pytest.mark.parametrize(
    ("given", "options", "kind"),
    [
        (lambda: (trained(Attending), marked()), {}, Attending),
        (lambda: (Victim(trained(Weighing), marked(), in_logs),), {}, Weighing),
        (lambda: (Scoring().anomaly, marked()), {"threshold": 1.2}, Sage),
    ],
    ids=["probabilities and attributes", "a call without a positive class", "a method's score"],
)
def test_each_kind_of_output_gives_new_weights_for_the_owners_class(given, options, kind):
    found = harden(*given(), **ONE, **options)
    kind().load_state_dict(found.model.state_dict(), strict=True)
    assert not are_equal(found.model, trained(kind))
    assert found.after.record.scale == found.before.record.scale


class Logarithmic(Sage):
    def forward(self, x, edge_index):
        return super().forward(x.log(), edge_index)


def test_a_model_that_cannot_bear_noise_is_trained_without_it():
    model, data = Logarithmic(), payments()
    model.load_state_dict(trained(Sage).state_dict())
    data.x = data.x.exp()
    found = harden(model, data, **ONE)
    assert found.record.settings["noise"] == 0
    assert not are_equal(found.model, model)


def test_the_training_attacker_keeps_to_the_limits_the_budget_and_the_training_nodes(flips_made):
    harden(trained(Sage), marked(), budget=6, only="add", direction="in", **ONE)
    assert flips_made
    for nodes, table in flips_made:
        assert 0 < len(table) <= 6
        assert set(table["action"]) == {"add"}
        assert set(table["target"]) <= {f"a{node}" for node in nodes if node < 20}


def test_on_a_typed_graph_it_trains_on_the_named_relations_alone(flips_made):
    data, (build, call) = shop.shop(), shop.MODELS["to_hetero"]
    model = build()
    threshold = float(call(model, data).detach().softmax(1)[16:, 1].median())
    options = BRIEF | {"targets": [20], "threshold": threshold, "relations": [shop.USES]}
    found = harden(model, data, **options)
    build().load_state_dict(found.model.state_dict(), strict=True)
    assert not torch.equal(call(found.model, data), call(model, data))
    assert {relation for _, table in flips_made for relation in table["relation"]} == {"uses"}
    assert torch.equal(data["device"].x, shop.shop()["device"].x)


def test_a_new_edge_moves_the_hardened_models_accounts_less_than_the_controls(hard):
    def mean_fall(found):
        before, after = (
            torch.tensor(found.targets[n].to_numpy()) for n in ("score", "score_after")
        )
        return float((before.logit() - after.logit()).mean())

    assert mean_fall(hard.after) < 0.75 * mean_fall(hard.control)


@pytest.mark.parametrize(
    ("scores", "kept"),
    [
        ([0.5, 0.48, 0.4], (0.2, 1)),
        ([0.5, 0.4, 0.49, 0.48], (0.2, 0.5)),
        ([0.5, 0.4, 0.4, 0.4, 0.49], (0.04, 0.25)),
        ([0.5], (0, 0)),
    ],
    ids=["within", "between two trainings", "part of the way", "none"],
)
def test_no_checkpoint_is_kept_that_loses_more_than_the_tolerance(scores, kept, monkeypatch):
    scripted = iter([0, 0, 0, *scores])  # The control's come first.
    monkeypatch.setattr(Trainer, "_clean_score", lambda trainer: next(scripted, 0))
    rising = count()
    monkeypatch.setattr(Trainer, "_edges_needed", lambda trainer, fewest: next(rising))
    found = harden(trained(Sage), marked(), **ONE | {"epochs": 1, "tolerance": 0.03})
    assert [(c.attack_weight, c.part) for c in found.record.checkpoints if c.is_kept] == [kept]
    assert are_equal(found.model, trained(Sage)) == (kept == (0, 0))
    assert any(note.code == "unchanged" for note in found.notes) == (kept == (0, 0))


def without(name):
    data = marked()
    del data[name]
    return data


def one_class_to_validate():
    data = marked()
    data.val_mask &= data.y == 0
    return data


def two_modules():
    first, second = SAGEConv(4, 1).eval(), SAGEConv(4, 1).eval()
    return lambda x, edge_index: first(x, edge_index) - second(x, edge_index)


@pytest.mark.parametrize(
    ("given", "options", "words"),
    [
        (lambda: (trained(Sage), without("train_mask")), {}, "Set data.train_mask"),
        (lambda: (trained(Sage), one_class_to_validate()), {}, "validation nodes.*both"),
        (lambda: (Scoring().served, marked()), {}, "no gradient.*no_grad"),
        (lambda: (two_modules(), marked()), {}, "calls 2 modules"),
        (lambda: (trained(Sage), marked()), {"threshold": 1 - 1e-9}, "flags none"),
        (lambda: (trained(Sage), marked()), {"budget": 0}, "no attacker"),
        (lambda: (trained(Sage), marked()), {"budget": 0.001}, "less than one"),
        (lambda: (trained(Sage), marked()), {"tolerance": 3}, "tolerance"),
        (lambda: (trained(Sage), marked()), {"positiv": 1}, "positive"),
    ],
)
def test_what_cannot_be_hardened_is_refused_before_a_file_is_made(given, options, words, tmp_path):
    with pytest.raises(InputError, match=words):
        harden(*given(), out=tmp_path / "o", **BRIEF | options)
    assert not (tmp_path / "o").exists()
