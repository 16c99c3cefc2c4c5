import pytest
import torch
from torch import nn

from robustbench_gnn.training.loop import train
from robustbench_gnn.training.settings import Training

SCORES = [0.1, 0.7, 0.7, 0.2, 0.3, 0.9, 0.4]


@pytest.mark.parametrize(
    ("patience", "keeps_last", "epochs_run", "kept"),
    [(0, False, 7, 5), (3, False, 5, 1), (4, False, 7, 5), (3, True, 5, 2), (0, True, 7, 5)],
)
def test_the_best_validation_epoch_is_kept(patience, keeps_last, epochs_run, kept):
    model, seen = nn.Linear(1, 1), []

    def losses(epoch):
        assert model.training
        assert epoch == len(seen)
        yield model(torch.ones(1)).sum()

    def validate(epoch):
        assert not model.training
        seen.append(model.weight.item())
        return SCORES[len(seen) - 1]

    training = Training(epochs=len(SCORES) - 1, patience=patience)
    best = train(model, losses, validate, training, keeps_last=keeps_last)
    assert (len(seen), best, model.weight.item()) == (epochs_run, SCORES[kept], seen[kept])
