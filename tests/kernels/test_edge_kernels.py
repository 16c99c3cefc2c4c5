import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance
from torch.testing import assert_close

from robustbench_gnn.kernels.layers.clamped_sum import clamped_sum, clamped_sum_plain
from robustbench_gnn.kernels.layers.distances import edge_distances, edge_distances_plain
from robustbench_gnn.kernels.layers.edges import with_self_loops
from robustbench_gnn.kernels.layers.flows import clipped_flows, clipped_flows_plain
from robustbench_gnn.kernels.layers.median import median, median_by_degree
from robustbench_gnn.kernels.layers.pair_scores import pair_scores, pair_scores_plain
from robustbench_gnn.kernels.layers.similarity import cosine, jaccard, row_dots, row_dots_plain
from robustbench_gnn.kernels.layers.soft_sum import soft_sum, soft_sum_plain

SEEDS = given(st.integers(0, 1000))


def assert_same_with_gradients(fast, plain, inputs):
    leaves = [tensor for tensor in inputs if tensor.requires_grad]
    outs = fast(*inputs), plain(*inputs)
    pull = torch.randn_like(outs[0])
    assert_close(*((out, torch.autograd.grad(out, leaves, pull)) for out in outs))


@SEEDS
def test_the_clamped_sum_equals_its_plain_version_with_ties(seed):
    torch.manual_seed(seed)
    x, low, width = torch.randint(4, (3, 7, 5)).double()
    weight = torch.randint(3, (30,)) / torch.tensor(2.0).double()
    x, low, high, weight = (t.requires_grad_() for t in (x, low, low + width, weight.double()))
    inputs = x, low, high, *torch.randint(7, (2, 30)), weight
    assert_same_with_gradients(clamped_sum, clamped_sum_plain, inputs)


@pytest.mark.parametrize("channels", [2, 8, 11])
@pytest.mark.parametrize("edges", [0, 30, 300])
def test_edge_distances_equal_their_plain_version_even_at_zero(channels, edges):
    torch.manual_seed(edges)
    x = torch.randint(2, (7, channels)).double()
    inputs = x.flip(0).requires_grad_(), x.requires_grad_(), *torch.randint(7, (2, edges))
    assert_same_with_gradients(edge_distances, edge_distances_plain, inputs)


@pytest.mark.parametrize("channels", [2, 11])
@pytest.mark.parametrize("seed", range(5))
def test_the_soft_sum_equals_its_plain_version_with_absent_edges_and_no_distance(seed, channels):
    torch.manual_seed(seed)
    x, centres = (torch.randint(2, (7, channels)).double().requires_grad_() for _ in range(2))
    edges, weight = with_self_loops(x, torch.randint(7, (2, 30)), torch.randint(3, (30,)) / 2)
    inputs = x, centres, edges, weight.requires_grad_()
    fast, plain = lambda *a: soft_sum(*a, 0.4), lambda *a: soft_sum_plain(*a, 0.4)
    assert_close(fast(*inputs), plain(*inputs))
    is_read = torch.rand(7, 1) < 0.7  # The other rows are skipped.
    assert_same_with_gradients(
        lambda *a: fast(*a)[0] * is_read, lambda *a: plain(*a)[0] * is_read, inputs
    )


@given(st.integers(0, 1000), st.booleans(), st.booleans())
def test_a_shifted_median_is_the_same_quantile_in_both_versions(seed, upper, weighted):
    torch.manual_seed(seed)
    x, weight = torch.randn(7, 5), torch.randint(5, (30,)) / 4 if weighted else None
    (source, target), weight = with_self_loops(x, torch.randint(7, (2, 30)), weight)
    inputs = x, source, target, weight, upper, torch.randint(-12, 12, (7,)) / 4
    assert_close(median(*inputs), median_by_degree(*inputs), rtol=0, atol=0)


@pytest.mark.parametrize("layout", [torch.Tensor.to_dense, torch.Tensor.to_sparse_csr])
def test_similarities_equal_scipys_and_are_zero_beside_an_empty_row(layout):
    torch.manual_seed(0)
    x, edges = torch.randn(9, 12) * (torch.rand(9, 12) < 0.5), torch.randint(1, 9, (2, 40))
    x[0] = 0
    pairs = [(x[i].numpy(), x[j].numpy()) for i, j in edges.T]
    wanted = [(distance.cosine(a, b), distance.jaccard(a != 0, b != 0)) for a, b in pairs]
    found = torch.stack([cosine(layout(x), edges), jaccard(layout(x), edges)], 1)
    np.testing.assert_allclose(found, 1 - np.array(wanted), atol=1e-6)
    assert_close(row_dots(layout(x), *edges), row_dots_plain(layout(x), *edges))
    for similarity in cosine, jaccard:
        assert similarity(layout(x), torch.tensor([[0, 0], [0, 1]])).tolist() == [0, 0]


@pytest.mark.parametrize("channels", [3, 8, 11])
def test_the_clipped_flows_of_elastic_equal_their_plain_version(channels):
    torch.manual_seed(0)
    flows, x = (torch.randn(rows, channels).double() / (3 * channels) ** 0.5 for rows in (30, 7))
    weight = torch.randint(3, (30,)).double().requires_grad_()
    inputs = flows.requires_grad_(), x.requires_grad_(), torch.randint(7, (2, 30)), weight
    assert 5 < (clipped_flows(*inputs)[0].norm(dim=1) < 0.999).sum() < 25
    assert_same_with_gradients(
        lambda *given: torch.cat(clipped_flows(*given)),
        lambda *given: torch.cat(clipped_flows_plain(*given)),
        inputs,
    )


@pytest.mark.parametrize(("channels", "size"), [(8, 1), (24, 15), (24, 1000), (12, 1)])
def test_the_pair_scores_of_gpr_gae_equal_their_plain_version_at_any_size(channels, size):
    torch.manual_seed(0)
    ends = [(size * torch.randn(7, channels)).double().requires_grad_() for _ in range(2)]
    inputs = *ends, torch.randn(1, channels).double().requires_grad_(), torch.randint(7, (2, 30))
    assert_same_with_gradients(pair_scores, pair_scores_plain, inputs)
