import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import laplacian

from pcloud import InputError, ops
from pcloud.nn import CartesianRope, SpectralEncoder, Wire


@pytest.mark.parametrize("make", [lambda: Wire(8, 2, m=3), lambda: Wire(9, m=3), lambda: CartesianRope(8)])
def test_scores_depend_on_coordinates_through_their_difference_alone(make):
    encoding, (queries, keys), coordinates = make(), torch.randn(2, 3, 2, 17, 9), torch.randn(3, 17, 3)

    def scores(coordinates):
        turned_queries, turned_keys = encoding(queries, keys, coordinates)
        return turned_queries @ turned_keys.mT

    torch.testing.assert_close(scores(coordinates + 2.5), scores(coordinates), rtol=0, atol=1e-4)
    assert not torch.allclose(scores(2 * coordinates), scores(coordinates), atol=0.1)


def test_random_frequencies_damp_the_mean_score_by_the_effective_resistance():
    graph = ops.Graph.from_edges(torch.tensor([[0, 1, 2, 3, 4, 1], [1, 2, 3, 4, 5, 4]]), 6)
    values, vectors = ops.spectral_coordinates(graph, 5)
    wire = Wire(2, heads=40_000, m=5, scale=0.8)
    ones = torch.tensor([1.0, 0.0]).expand(40_000, 6, 2)
    queries, keys = wire(ones, ones, vectors / (6 * values).sqrt())
    inverse = np.linalg.pinv(laplacian(graph.adjacency()).toarray())
    resistance = inverse.diagonal()[:, None] + inverse.diagonal() - 2 * inverse
    np.testing.assert_allclose(
        (queries @ keys.mT).mean(0).detach(), np.exp(-(0.8**2) * resistance / 2), atol=0.015
    )


def test_angles_stay_float32_and_frequencies_learn_under_mixed_precision():
    wire, coordinates = Wire(8, 2), torch.randn(1, 5, 10)
    with torch.autocast("cpu"):
        angles = wire.angles(coordinates)
        queries, keys = wire(*torch.randn(2, 1, 2, 5, 8).bfloat16(), coordinates)
        (queries @ keys.mT).sum().backward()
    assert torch.equal(angles, wire.angles(coordinates)) and queries.dtype == torch.bfloat16
    assert wire.frequencies.grad.abs().min() > 0


def test_wrong_shapes_are_named():
    wire, features = Wire(8, 2), torch.randn(1, 2, 5, 8)
    with pytest.raises(InputError, match="tokens, 10"):
        wire(features, features, torch.randn(1, 5, 3))
    with pytest.raises(InputError, match="2 heads, 5 tokens"):
        wire(features.transpose(1, 2), features, torch.randn(1, 5, 10))


def test_the_spectral_encoder_takes_a_batch_of_spectra_in_its_own_type():
    values, vectors = ops.spectral_coordinates(ops.knn_graph(torch.rand(2, 50, 3), 8), 6)
    encoder = SpectralEncoder(8).double()
    torch.testing.assert_close(encoder(vectors, values)[1], encoder(vectors[1], values[1].expand(50, 6)))
