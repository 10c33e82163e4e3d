import json
import math

import numpy as np
import pytest
import torch
from pytest import approx
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp

from pcloud import InputError, ops
from pcloud.core.attention import (
    Survey,
    column_sinks,
    entropy,
    jensen_shannon,
    kolmogorov_smirnov,
    mass_by_hop,
    off_diagonal_sinks,
    token_hops,
)

N = 20
EYE = torch.eye(N, dtype=torch.float64)
EVEN = torch.full_like(EYE, 1 / N)
CAUSAL = torch.ones(N, N, dtype=torch.bool).tril()
EVEN_CAUSAL = CAUSAL.double() / CAUSAL.sum(1, keepdim=True)
RING = ops.Graph.from_edges(torch.stack([torch.arange(N), torch.arange(N).roll(1)]), N)
PATH_AND_STRAY = ops.Graph.from_edges(torch.tensor([[0, 1], [1, 2]]), 4, torch.tensor([0.1, 7.0]))


def step(offset):
    return EYE.roll(offset, 1)


def column(key):
    return EYE[key].expand(N, N)


def test_mass_lands_at_the_planted_distances():
    heads = torch.stack([0.2 * step(0) + 0.8 * step(-2), 0.6 * step(3) + 0.4 * step(9)])
    mass, uniform = mass_by_hop(heads, RING, 3)
    assert mass == approx([0.1, 0, 0.4, 0.3, 0.2]) and uniform == approx([0.05, 0.1, 0.1, 0.1, 0.65])
    assert mass_by_hop(heads[:, [7, 2]], RING, 3, queries=torch.tensor([7, 2])).mass == approx(mass)


def test_unconnected_tokens_go_last_however_they_are_marked():
    hops = token_hops(PATH_AND_STRAY)
    for graph in (PATH_AND_STRAY, hops, hops.float().masked_fill(hops < 0, math.inf)):
        assert mass_by_hop(torch.ones(4, 4), graph, 3).mass == approx(np.array([4, 4, 2, 0, 6]) / 16)


def test_several_tokens_to_a_node_under_a_causal_mask():
    hops = token_hops(PATH_AND_STRAY, torch.tensor([-1, 0, 0, 2]))
    assert hops.tolist() == [[0, -1, -1, -1], [-1, 0, 0, 2], [-1, 0, 0, 2], [-1, 2, 2, 0]]
    mass, uniform = mass_by_hop(column(0)[:4, :4], hops, 2, allowed=CAUSAL[:4, :4])
    assert mass == approx([1 / 4, 0, 0, 3 / 4]) and uniform == approx(np.array([29, 0, 6, 13]) / 48)


def test_rows_are_normalised_and_silent_ones_left_out():
    attention = 3 * (step(1) + step(2))
    attention[:5] = 0
    assert mass_by_hop(attention, RING, 2).mass == approx([0, 0.5, 0.5, 0]) and entropy(attention) == approx(
        1
    )


def test_entropy_counts_the_tokens_read():
    assert entropy(EYE) == 0 and entropy(EVEN) == approx(math.log2(N))
    assert entropy(torch.tensor([[0.5, 0.25, 0.25], [1, 0, 0]])) == approx(0.75)


def test_a_planted_column_and_a_planted_diagonal_are_told_apart():
    attention = 0.4 * column(3) + 0.3 * EYE + 0.3 * step(-2)
    columns, diagonals = column_sinks(attention), off_diagonal_sinks(attention)
    assert columns.sinks() == [3] and diagonals.sinks() == [-2]
    assert columns.mass() == approx((19 * 0.4 + 0.3) / N) and columns.ratios[3] == approx(7.9 * N / 19)
    assert diagonals.mass() == approx((18 * 0.3 + 0.4) / N)  # the corner that wraps round is too short
    some = torch.arange(4, 16)
    assert off_diagonal_sinks(attention[some], queries=some).sinks() == [-2]
    assert column_sinks(step(1)[:2], queries=torch.arange(2)).sinks() == []  # two weights are no pattern


@pytest.mark.parametrize("find", [column_sinks, off_diagonal_sinks])
def test_neither_a_causal_mask_nor_attending_to_oneself_makes_a_sink(find):
    lines = find(EVEN_CAUSAL, allowed=CAUSAL)
    assert lines.ratios[lines.ratios > 0] == approx(1) and find(EVEN_CAUSAL).ratios.max() > 2
    assert find(EYE).sinks() == [] and find(torch.ones(1, 1)).sinks() == []


def test_distances_of_planted_patterns():
    assert jensen_shannon(EVEN, EVEN) == 0 and jensen_shannon(step(1), step(2)) == approx(1)
    assert jensen_shannon(step(0) + step(1), step(1) + step(2)) == approx(0.5**0.5)
    assert jensen_shannon(EYE, EYE * (torch.arange(N) >= 5)) == approx(0.25)
    assert kolmogorov_smirnov(step(1), step(2)) == 0 and kolmogorov_smirnov(EYE, EVEN) == approx(0.95)
    assert kolmogorov_smirnov(EVEN, 0.7 * EVEN) == 0
    assert kolmogorov_smirnov(EYE, EVEN_CAUSAL, allowed=CAUSAL) == approx(190 / 210)


def test_distances_agree_with_scipy():
    one, other = (scale * torch.randn(2, 7, 9, dtype=torch.float64) for scale in (1, 3))
    one, other = one.softmax(2), other.softmax(2)
    assert jensen_shannon(one, other) == approx(jensenshannon(one.numpy(), other.numpy(), 2, axis=2).mean())
    assert kolmogorov_smirnov(one, other) == approx(ks_2samp(one.flatten(), other.flatten()).statistic)


def test_a_survey_tells_a_fixed_sink_from_one_that_follows_the_content():
    survey = Survey(2)
    for item in range(10):
        layers = [column(0)[None], column(item)[None], torch.stack([step(1), EYE])]
        survey.add(layers, RING, other=[column(0).expand(3, N, N), column(19)[None]])
    summary = json.loads(json.dumps(survey.summary(), allow_nan=False))
    fixed, moving, local = summary["layers"]
    assert fixed["column_sinks"] == {"mass": approx(0.95), "strongest": approx(N), "fixed": [0]}
    assert moving["column_sinks"] == {"mass": approx(0.95), "strongest": approx(N), "fixed": []}
    assert local["mass_by_hop"] == approx([0.5, 0.5, 0, 0]) and local["off_diagonal_sinks"]["fixed"] == [1]
    assert [layer["jensen_shannon"] for layer in summary["layers"]] == [0, approx(1), None]
    assert summary["mass_by_hop"] == approx(np.array([0.6, 0.7, 0.2, 1.5]) / 3)
    assert summary["column_sinks"]["fixed"] == [0]
    assert summary["entropy"] == 0 and summary["uniform_entropy"] == approx(math.log2(N))


def test_inputs_of_any_size_count_the_same():
    survey = Survey(1)
    survey.add([step(1)[None]], RING)
    survey.add([torch.ones(1, 1, 1)], torch.zeros(1, 1))
    survey.add([torch.zeros(1, 1, 1)], torch.zeros(1, 1))
    assert survey.summary()["mass_by_hop"] == approx([0.5, 0.5, 0])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: entropy(EVEN.log()), "not the scores"),
        (lambda: entropy(EVEN * math.nan), "finite"),
        (lambda: entropy(0 * EVEN), "zero everywhere"),
        (lambda: entropy(EVEN[0]), "queries, tokens"),
        (lambda: mass_by_hop(EVEN, PATH_AND_STRAY), "token_hops"),
        (lambda: mass_by_hop(EVEN, RING, allowed=CAUSAL), "outside allowed"),
        (lambda: mass_by_hop(EVEN, RING, allowed=CAUSAL.float()), "of bool"),
        (lambda: column_sinks(EVEN[:3]), "queries="),
        (lambda: token_hops(RING, torch.tensor([N])), "from 0 to 19"),
        (lambda: jensen_shannon(EVEN, EVEN[:3]), "same tokens"),
        (lambda: Survey().summary(), "no attention"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(InputError, match=words):
        call()


@pytest.mark.parametrize(
    ("tokens", "share", "sinks"), [(11, 1, [0]), (15, 0.75, [0]), (30, 0.4, [0]), (15, 0.2, [])]
)
def test_the_first_token_of_a_short_text_can_be_a_sink(tokens, share, sinks):
    causal = torch.ones(tokens, tokens).tril()
    attention = (1 - share) * causal / causal.sum(1, keepdim=True) + share * torch.eye(tokens)[0]
    assert column_sinks(attention, allowed=causal.bool()).sinks() == sinks
