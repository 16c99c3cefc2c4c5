"""GC-LSTM. The symbols are those of docs/methods.md."""

from typing import ClassVar, NamedTuple

import torch
from optuna.distributions import CategoricalDistribution, IntDistribution
from pydantic import NonNegativeInt, PositiveInt
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.tensors import csr_tensor, suits_kernels
from robustbench_gnn.models.layer import xavier
from robustbench_gnn.models.network import SearchSpace
from robustbench_gnn.models.temporal.sparse import PairValues, SparseMatrix, linked_part

FIRST_LOGIT = -4.0  # Links are rare. From 0, the squared loss would first drive every logit dead.
# Nothing bounds the cell state. If its Θ learned at the full rate, c would grow tenfold a snapshot.
_DRIFT = 0.1
_AT_ZERO = 1, 0, -1, 0  # T_k(0), which repeats
_WIDEST_STEP = 64  # entries that torch's vectorised loops take at once

State = tuple[Tensor, Tensor]


class Encoded(NamedTuple):
    """What the decoder needs of a window."""

    rows: Tensor  # (1 + nodes with a link, hidden): the decoder's hidden layer
    row_of: Tensor  # (nodes,). All nodes without a link in the window share row 0.
    added: PairValues | None = None  # to the logits of some pairs


def scaled_laplacian(adjacency: Tensor, directed: bool = False) -> Tensor:
    """L̃ = 2 L / λ − I = −D^-1/2 A D^-1/2, with the bound 2 for L's largest eigenvalue λ.

    Directions are dropped, which keeps the spectrum where Chebyshev polynomials are bounded.
    """
    if directed:
        adjacency = adjacency + adjacency.mT - adjacency * adjacency.mT
    # A degree is 0 or at least 1, so the clamp changes no graph. It keeps gradients finite.
    scale = adjacency.sum(-1).clamp(min=1).rsqrt()
    return -scale.unsqueeze(-1) * adjacency * scale.unsqueeze(-2)


class Filter(NamedTuple):
    """Σ T_k(L̃) x Θ_k, as x Σ T_k(0) Θ_k + Σ (T_k(L̃) − T_k(0)) x Θ_k.

    The second sum is 0 for a node without links, and snapshots have many such nodes.
    """

    own: Tensor  # Σ T_k(0) Θ_k
    hops: Tensor  # Θ_1 to Θ_K, one below the other

    @classmethod
    def of(cls, theta: Tensor, k: int) -> "Filter":
        width = len(theta) // (k + 1)
        first, hops = theta.split([width, k * width])
        others = hops.split(width)
        own = sum((_AT_ZERO[hop % 4] * others[hop - 1] for hop in range(2, k + 1, 2)), first)
        return cls(own, hops)

    def spread(self, laplacian: Tensor | SparseMatrix, x: Tensor) -> Tensor:
        """Return Σ (T_k(L̃) − T_k(0)) x Θ_k, the part of the filter that depends on the links."""
        terms = [x, laplacian @ x]
        for _ in range(len(self.hops) // x.shape[1] - 1):
            if isinstance(laplacian, Tensor):
                terms.append(torch.addmm(terms[-2], laplacian, terms[-1], beta=-1, alpha=2))
            else:
                terms.append(2 * (laplacian @ terms[-1]) - terms[-2])
        changes = [
            t if k % 2 else t.sub(x, alpha=_AT_ZERO[k % 4]) for k, t in enumerate(terms[1:], 1)
        ]
        return torch.cat(changes, 1) @ self.hops


class GCLSTMCell(nn.Module):
    """An LSTM cell that convolves its hidden and its cell state over `k` hops.

    Columns are the gates f, i, o and the candidate c̄. Rows of the Θs run over the hops.

    Args:
        num_nodes: The number of nodes. A node's input is its row of the adjacency matrix.
        hidden: The width of a node's hidden state, and of its cell state.
        k: The hops that a convolution reaches. With 0 it is a plain LSTM cell.
    """

    def __init__(self, num_nodes: int, hidden: int, k: int) -> None:
        super().__init__()
        self.k = k
        self.input_weight = xavier(num_nodes, 4 * hidden, gain=1.0)
        self.hidden_theta = xavier((k + 1) * hidden, 4 * hidden, gain=1.0)
        # At first the convolution leaves the cell state alone, and the forget gate is ajar.
        self.cell_drift = nn.Parameter(torch.zeros((k + 1) * hidden, hidden))
        self.bias = nn.Parameter(torch.zeros(4 * hidden))
        nn.init.ones_(self.bias[:hidden])  # the forget gate's

    @property
    def cell_theta(self) -> Tensor:
        return torch.eye(*self.cell_drift.shape).to(self.cell_drift) + _DRIFT * self.cell_drift

    def forward(
        self, adjacency: Tensor, laplacian: Tensor | None = None, state: State | None = None
    ) -> State:
        """Take in one snapshot.

        Args:
            adjacency: Its (nodes, nodes) matrix.
            laplacian: The `scaled_laplacian` of the snapshot before, if there is one.
            state: (h, c) after the snapshot before, if there is one.

        Returns:
            The hidden state h and the cell state c, (nodes, hidden) each.
        """
        return self.step(self.filters(), adjacency, laplacian, state)

    def filters(self) -> tuple[Filter, Filter]:
        return Filter.of(self.hidden_theta, self.k), Filter.of(self.cell_theta, self.k)

    def step(
        self,
        filters: tuple[Filter, Filter],
        adjacency: Tensor,
        laplacian: Tensor | None,
        state: State | None,
    ) -> State:
        is_fixed = suits_kernels(adjacency) and not adjacency.requires_grad
        rows = csr_tensor(sparse.csr_array(adjacency.numpy())) if is_fixed else adjacency
        gates = project(rows, self.input_weight) + self.bias
        if laplacian is None:
            return self.advance(filters, gates, state, None)
        # An attacker's gradient must reach the nodes without links too.
        linked = (laplacian.any(1) | laplacian.requires_grad).nonzero()[:, 0]
        among = laplacian.index_select(0, linked).index_select(1, linked)
        return self.advance(filters, gates, state, (linked, among))

    def advance(
        self,
        filters: tuple[Filter, Filter],
        gates: Tensor,
        state: State | None,
        before: tuple[Tensor, Tensor | SparseMatrix] | None,
    ) -> State:
        # `gates` holds A W + b. `before` has the rows that were linked, and L̃ among those.
        kept = None
        if state is not None:
            assert before is not None
            (h, c), (of_h, of_c), (linked, among) = state, filters, before
            gates, kept = gates.addmm_(h, of_h.own), c @ of_c.own
            if self.k and len(linked):
                for total, own, x in (gates, of_h, h), (kept, of_c, c):
                    total.index_add_(0, linked, own.spread(among, x.index_select(0, linked)))
        f, i, o, candidate = gates.chunk(4, dim=1)
        c = i.sigmoid() * candidate.tanh()
        if kept is not None:
            c = torch.addcmul(c, f.sigmoid(), kept)
        return o.sigmoid() * c.tanh(), c


class GCLSTM(nn.Module):
    """Graph convolutions inside an LSTM, and an MLP that decodes links (Chen et al., 2022).

    Args:
        num_nodes: The number of nodes.
        window: The number of snapshots that it is given.
        directed: Whether links have a direction.
        hidden: The width of a node's state.
        k: The hops that a convolution reaches.
    """

    citation = """
        @article{chen2022gclstm,
          author  = {Chen, Jinyin and Wang, Xueke and Xu, Xuanheng},
          title   = {{GC-LSTM}: Graph Convolution Embedded {LSTM} for Dynamic Network Link
                     Prediction},
          journal = {Applied Intelligence},
          volume  = {52},
          number  = {7},
          pages   = {7513--7528},
          year    = {2022},
        }
    """
    paper_url = "https://arxiv.org/abs/1812.04206"
    look = "#0072B2", "o"

    track: ClassVar[str] = "temporal"
    search_space: ClassVar[SearchSpace] = {
        "hidden": CategoricalDistribution([64, 128, 256]),
        "k": IntDistribution(1, 3),
    }

    def __init__(
        self,
        num_nodes: int,
        window: int,
        directed: bool,
        hidden: PositiveInt = 256,
        k: NonNegativeInt = 3,
    ) -> None:
        super().__init__()
        self.directed = directed
        self.cell = GCLSTMCell(num_nodes, hidden, k)
        self.decoder_hidden = nn.Linear(hidden, hidden)
        self.decoder_output = nn.Linear(hidden, num_nodes)
        nn.init.zeros_(self.decoder_output.bias)

    def hidden_states(self, window: Tensor) -> list[Tensor]:
        """h after each snapshot: (nodes, hidden) each."""
        filters = self.cell.filters()
        states = [self.cell.step(filters, window[0], None, None)]
        laplacians = scaled_laplacian(window[:-1], self.directed)
        for adjacency, laplacian in zip(window[1:], laplacians, strict=True):
            states.append(self.cell.step(filters, adjacency, laplacian, states[-1]))
        return [h for h, _ in states]

    def logits(self, window: Tensor) -> Tensor:
        rows = self.decoder_output(self.decoder_hidden(self.hidden_states(window)[-1]).relu())
        return FIRST_LOGIT + (rows if self.directed else (rows + rows.T) / 2)

    def forward(self, window: Tensor) -> Tensor:
        """The (nodes, nodes) probabilities of the links in the next snapshot.

        Args:
            window: (snapshots, nodes, nodes) adjacency matrices, the oldest first.
        """
        return self.logits(window).sigmoid()

    # The rest computes the same from lists of edges, and never holds an N × N matrix.

    def sparse_forward(self, edge_index: list[Tensor], edge_weight: list[Tensor]) -> Encoded:
        # The cell has no weight for a node's own identity. So until its first link every node has
        # the same state, which is row 0, and it gets a row of its own only then.
        cell, nodes = self.cell, len(self.cell.input_weight)
        parts = [linked_part(*each, nodes) for each in zip(edge_index, edge_weight, strict=True)]
        # One look-up for all snapshots, since each makes a gradient as large as the whole weight.
        every = cell.input_weight.index_select(0, torch.cat([linked for linked, _ in parts]))
        weights = every.split([len(linked) for linked, _ in parts])
        filters, row_of, count = cell.filters(), edge_index[0].new_zeros(nodes), 1
        state: State | None = None
        before = None
        for (linked, adjacency), weight in zip(parts, weights, strict=True):
            new = linked[row_of[linked] == 0]
            row_of[new] = torch.arange(count, count + len(new), device=new.device)
            rows, count = row_of[linked], count + len(new)
            if state is not None and len(new):
                h, c = (torch.cat([x, x[:1].expand(len(new), -1)]) for x in state)
                state = h, c
            gates = cell.bias.expand(count, -1).index_add(0, rows, adjacency @ weight)
            state = cell.advance(filters, gates, state, before)
            before = rows, self._laplacian(adjacency)
        assert state is not None
        return Encoded(self.decoder_hidden(state[0]).relu(), row_of)

    def decode(self, z: Encoded, pairs: Tensor) -> Tensor:
        ends = pairs if self.directed else torch.cat([pairs, pairs.flip(0)], 1)
        output = self.decoder_output
        rows = z.rows.index_select(0, z.row_of[ends[0]])
        logits = (rows * output.weight.index_select(0, ends[1])).sum(1) + output.bias[ends[1]]
        logits = FIRST_LOGIT + (logits if self.directed else logits.view(2, -1).mean(0))
        return _sigmoid(logits + z.added.at(pairs) if z.added else logits)

    def decode_block(self, z: Encoded, sources: Tensor, targets: Tensor) -> Tensor:
        logits = self._decoded(z, sources, targets)
        if not self.directed:
            back = logits if sources is targets else self._decoded(z, targets, sources)
            logits = (logits + back.T).div_(2)
        logits = logits.add_(FIRST_LOGIT)
        return _sigmoid(z.added.add_to(logits, sources, targets) if z.added else logits)

    def _decoded(self, z: Encoded, sources: Tensor, targets: Tensor) -> Tensor:
        rows, places = z.row_of[sources].unique(return_inverse=True)
        weight, bias = (p.index_select(0, targets) for p in self.decoder_output.parameters())
        return torch.addmm(bias, z.rows.index_select(0, rows), weight.T).index_select(0, places)

    def _laplacian(self, adjacency: Tensor | SparseMatrix) -> Tensor | SparseMatrix:
        if isinstance(adjacency, Tensor):
            return scaled_laplacian(adjacency, self.directed)
        edges, weight, nodes = adjacency.undirected() if self.directed else adjacency
        scale = weight.new_zeros(nodes).index_add(0, edges[0], weight).clamp(min=1).rsqrt()
        return SparseMatrix(edges, -scale[edges[0]] * weight * scale[edges[1]], nodes)


def _sigmoid(logits: Tensor) -> Tensor:
    """torch rounds the last few entries of a tensor otherwise, which would part tied scores."""
    flat = logits.flatten()
    padded = functional.pad(flat, (0, -len(flat) % _WIDEST_STEP))
    return padded.sigmoid_()[: len(flat)].view_as(logits)
