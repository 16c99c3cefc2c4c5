"""The models, and the layers that they are made of.

A node classifier is built from `in_channels`, the number of a node's features, and `out_channels`,
the number of classes. Unless it says otherwise, `hidden` is the width of each hidden layer,
`layers` counts the last layer too, and `dropout` is the share of hidden values dropped in training.
"""

from torch import nn

from robustbench_gnn.models.appnp import APPNP
from robustbench_gnn.models.bounded_vote import BoundedVote
from robustbench_gnn.models.elastic import ElasticGNN
from robustbench_gnn.models.evennet import EvenNet
from robustbench_gnn.models.features import FeaturesDistilled, FeaturesOnly
from robustbench_gnn.models.gat import GAT, GATLayer
from robustbench_gnn.models.gcn import GCN, GCNLayer
from robustbench_gnn.models.gnnguard import GNNGuard
from robustbench_gnn.models.gpr_gae import GPRGAE
from robustbench_gnn.models.gprgnn import GPRGNN
from robustbench_gnn.models.grand import GRAND
from robustbench_gnn.models.jaccard import JaccardGCN
from robustbench_gnn.models.layer import Trace
from robustbench_gnn.models.median import MedianGNN, MedianLayer
from robustbench_gnn.models.mlp import MLP
from robustbench_gnn.models.mlp_distilled import DistilledMLP
from robustbench_gnn.models.noisy_gcn import NoisyGCN
from robustbench_gnn.models.rung import RUNG
from robustbench_gnn.models.sage import GraphSAGE
from robustbench_gnn.models.sgformer import SGFormer
from robustbench_gnn.models.soft_median import SoftMedianGNN
from robustbench_gnn.models.soft_median_gdc import SoftMedianGDC
from robustbench_gnn.models.strg import STRG
from robustbench_gnn.models.svd import SVDGCN
from robustbench_gnn.models.temporal.baselines import CopyLast, Decay, EdgeBank
from robustbench_gnn.models.temporal.gclstm import GCLSTM, GCLSTMCell
from robustbench_gnn.models.temporal.gclstm_skip import GCLSTMSkip
from robustbench_gnn.models.trimmed_mean import TrimmedMeanGNN

__all__ = [
    "APPNP",
    "GAT",
    "GCLSTM",
    "GCN",
    "GPRGAE",
    "GPRGNN",
    "GRAND",
    "MLP",
    "RUNG",
    "STRG",
    "SVDGCN",
    "BoundedVote",
    "DistilledMLP",
    "ElasticGNN",
    "EvenNet",
    "FeaturesDistilled",
    "FeaturesOnly",
    "GATLayer",
    "GCLSTMCell",
    "GCLSTMSkip",
    "GCNLayer",
    "GNNGuard",
    "GraphSAGE",
    "JaccardGCN",
    "MedianGNN",
    "MedianLayer",
    "NoisyGCN",
    "SGFormer",
    "SoftMedianGDC",
    "SoftMedianGNN",
    "Trace",
    "TrimmedMeanGNN",
]

MODELS: dict[str, type[nn.Module]] = {
    "mlp": MLP,
    "mlp-distilled": DistilledMLP,
    "features-only": FeaturesOnly,
    "features-distilled": FeaturesDistilled,
    "gcn": GCN,
    "gat": GAT,
    "sage": GraphSAGE,
    "sgformer": SGFormer,
    "appnp": APPNP,
    "gprgnn": GPRGNN,
    "median": MedianGNN,
    "trimmed-mean": TrimmedMeanGNN,
    "soft-median": SoftMedianGNN,
    "soft-median-gdc": SoftMedianGDC,
    "rung": RUNG,
    "jaccard": JaccardGCN,
    "svd": SVDGCN,
    "gnnguard": GNNGuard,
    "strg": STRG,
    "grand": GRAND,
    "noisy-gcn": NoisyGCN,
    "evennet": EvenNet,
    "elastic": ElasticGNN,
    "gpr-gae": GPRGAE,
    "bounded-vote": BoundedVote,
    "gclstm": GCLSTM,
    "gclstm-skip": GCLSTMSkip,
    "copy-last": CopyLast,
    "edgebank": EdgeBank,
    "decay": Decay,
}


def is_native(model: object) -> bool:
    """Whether the class is one of this package's own. A subclass is not, as it may do anything."""
    return model in MODELS.values()
