import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch.testing import assert_close

from robustbench_gnn.kernels.layers.attention import attention, attention_plain, elu
from robustbench_gnn.kernels.layers.csr import set_two_hop_rows
from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.edges import normalised, with_self_loops
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum, weighted_sum_plain

CASES = given(seed=st.integers(0, 1000), edges=st.integers(0, 40), heads=st.integers(1, 3))


def assert_same_with_gradients(fast, plain, *arguments):
    inputs = [argument for argument in arguments if argument.requires_grad]
    out, wanted = fast(*arguments), plain(*arguments)
    pull = torch.randn_like(wanted)
    assert_close(out, wanted)
    assert_close(*(torch.autograd.grad(y, inputs, pull) for y in (out, wanted)))


@pytest.mark.parametrize("channels", [1, 7, 8, 19])
@CASES
def test_weighted_sum_equals_its_plain_version(channels, seed, edges, heads):
    torch.manual_seed(seed)
    x, bias = (torch.randn(*rows, heads * channels, requires_grad=True) for rows in ([20], []))
    weight = torch.rand(edges, heads).squeeze(1).requires_grad_()
    given = x, torch.randint(20, (2, edges)), weight, *[bias] * (seed % 2)
    assert_same_with_gradients(weighted_sum, weighted_sum_plain, *given)


@CASES
def test_attention_equals_its_plain_version(seed, edges, heads):
    torch.manual_seed(seed)
    sent, got = (torch.randn(8, heads).double().requires_grad_() for _ in range(2))
    weight = (torch.rand(edges) * (torch.rand(edges) > 0.3)).double()
    (source, target), weight = with_self_loops(sent, torch.randint(8, (2, edges)), weight)
    weight.requires_grad_()
    assert_same_with_gradients(attention, attention_plain, sent, got, source, target, weight)


@pytest.mark.parametrize("version", [attention, attention_plain])
def test_an_absent_edge_with_a_huge_score_takes_no_attention(version):
    sent, got = torch.tensor([[0.0], [1e4]]), torch.zeros(2, 1)
    weight = torch.tensor([0.0, 1, 1], requires_grad=True)
    shares = version(sent, got, torch.tensor([1, 0, 1]), torch.tensor([0, 0, 1]), weight)
    assert shares.flatten().tolist() == [0, 1, 1]
    assert torch.autograd.grad(shares[0], weight)[0].isfinite().all()


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("width", [1, 7, 8, 16, 19, 48, 64])
def test_sparse_and_narrow_products_equal_torchs(width):
    torch.manual_seed(0)
    x = torch.randn(20, 6) * (torch.rand(20, 6) < 0.3)
    weight = torch.randn(6, width, requires_grad=True)
    assert_same_with_gradients(project, torch.mm, x.clone().requires_grad_(), weight)
    assert_same_with_gradients(lambda w: project(x.to_sparse_csr(), w), lambda w: x @ w, weight)
    with pytest.raises(RuntimeError):
        project(x.to_sparse_csr(), weight[:3])


def test_elu_equals_torchs():
    assert_same_with_gradients(elu, torch.nn.ELU(), torch.linspace(-99, 99, 1001).requires_grad_())


def test_loops_and_normalisation_equal_their_plain_versions(graph):
    x, edges = torch.ones(graph.num_nodes, 1), torch.tensor(graph.edge_index)
    fast = with_self_loops(x, edges, None)
    plain = with_self_loops(x, edges, torch.ones(edges.shape[1], requires_grad=True))
    assert_close(fast, plain)
    assert_close(normalised(*fast, len(x)), normalised(*plain, len(x)))


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_dropout_is_seeded_fair_and_independent(rate):
    def masks():
        torch.manual_seed(0)
        return torch.stack([dropout(torch.ones(100_000), rate, True) for _ in range(8)])

    drawn = masks()
    assert torch.equal(drawn, masks())
    assert drawn.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (drawn == 0).float().mean() == pytest.approx(rate, abs=0.003)
    others = torch.cat([drawn, *(drawn.roll(lag, 1) for lag in (1, 2, 8, 16, 64))])
    assert others.corrcoef().fill_diagonal_(0).abs().max() < 0.015  # 4.7 standard errors
    assert dropout(drawn, rate, False) is drawn


def test_two_hop_rows_equal_scipys_product(graph):
    matrix, x, rows = graph.adjacency() / 3, graph.features.astype(float), np.array([5, 0, 77])
    out = np.full((3, x.shape[1]), np.nan)
    parts = [(m.indptr.astype(int), m.indices.astype(int), m.data) for m in (matrix, x)]
    set_two_hop_rows(out, parts[0], rows, parts[1])
    np.testing.assert_allclose(out, sparse.csr_array(matrix @ matrix @ x)[rows].toarray())
