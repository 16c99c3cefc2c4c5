import pytest
import torch
from torch import nn

from robustbench_gnn.core.early_epochs import EarlyEpochs
from robustbench_gnn.training.loop import train
from robustbench_gnn.training.settings import Training

SCORES = [0.1, 0.7, 0.7, 0.2, 0.3, 0.9, 0.4]


@pytest.mark.parametrize(
    ("patience", "earliest", "epochs_run", "kept"),
    [(0, 0, 7, 5), (3, 0, 5, 1), (4, 0, 7, 5), (2, 2, 5, 2), (1, 6, 7, 6)],
)
def test_the_first_best_validation_epoch_is_kept(patience, earliest, epochs_run, kept):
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
    best = train(model, losses, validate, training, early=EarlyEpochs(earliest=earliest))
    assert (len(seen), best, model.weight.item()) == (epochs_run, SCORES[kept], seen[kept])
