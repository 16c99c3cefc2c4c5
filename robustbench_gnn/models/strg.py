"""A GCN that is trained away from the training nodes."""

import math

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import Graph, Indices
from robustbench_gnn.models.gcn import GCN

_SHARE = 0.225  # of the nodes: on Cora, the 80 for each class that the authors' code takes
_INVERSE_PENALTY = 10.0


class STRG(GCN):
    """A GCN trained only on confident guesses made from the features (Li et al., 2023).

    Poisoning tends to gather its flips round the training nodes, and this model trains elsewhere.
    The guesses come from a logistic regression, where the paper has an MLP, so that they are the
    same in every training.
    """

    citation = """
        @inproceedings{li2023revisiting,
          author    = {Li, Kuan and Liu, Yang and Ao, Xiang and He, Qing},
          title     = {Revisiting Graph Adversarial Attack and Defense From a Data Distribution
                       Perspective},
          booktitle = {International Conference on Learning Representations},
          year      = {2023},
        }
    """
    paper_url = "https://openreview.net/forum?id=dSYoPjM5J_W"
    description = "with guesses from a logistic regression"
    look = "#882255", "p"

    is_plain_stack = True

    @staticmethod
    def pseudo_labels(
        graph: Graph, train: Indices, val: Indices | None = None
    ) -> tuple[Indices, Indices]:
        """For each class, the nodes that are the likeliest to be of it, and those classes.

        As in the authors' code, none is a training node or a validation node.
        """
        x, known = normalize(graph.inputs), graph.labels[train]
        labelled = train if val is None else np.concatenate([train, val])
        others = np.setdiff1d(np.arange(graph.num_nodes), labelled)
        if not len(others):
            raise InputError(
                "strg trains on guesses for nodes outside the training and validation sets, and "
                "its training graph has none. Leave out strg, or hold out fewer nodes."
            )
        if len(np.unique(known)) < 2:
            return others, np.full(len(others), known[0])
        guesser = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
        chances = guesser.fit(x[train], known).predict_proba(x[others])  # (others, classes)
        guesses, each = chances.argmax(1), math.ceil(_SHARE * graph.num_nodes / chances.shape[1])
        surest = np.argsort(-chances.max(1), kind="stable")
        by_class = [surest[guesses[surest] == place][:each] for place in range(chances.shape[1])]
        chosen = np.sort(np.concatenate(by_class))
        return others[chosen], guesser.classes_[guesses[chosen]]
