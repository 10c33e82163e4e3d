import json
import runpy
import sys
from pathlib import Path

import pytest
import torch

from examples.graph_language import task
from pcloud import InputError, ops

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def reader(tiny_gpt2):
    from examples.graph_language.reader import Reader

    return Reader(tiny_gpt2)


def test_the_same_words_with_other_links_have_another_answer():
    questions = task.generate(200, "test", 0)
    for question in questions[:10]:
        other = task.relinked(question)
        assert other.words == question.words and other.answer != question.answer
        for own in (question, other):
            colour, namesake = own.words.index(task.COLOURS[own.answer]), own.words.index(own.words[0], 1)
            assert ops.hop_distances(own.graph)[colour, [namesake, 0]].tolist() == [1, 2]
    assert torch.tensor([question.answer for question in questions]).bincount().min() > 35


def test_the_text_holds_two_hops_of_any_graph(reader):
    from examples.graph_language.text import serialise, tokenise

    graph, words = ops.Graph.from_edges(torch.tensor([[0, 1, 2, 3, 1], [1, 2, 3, 4, 3]]), 6), "abcdef"
    texts = ["".join(piece for piece, _ in serialise(graph, words, centre)) for centre in (0, 2, 5)]
    assert texts == ["Links: b c d, a", "Links: b a d, d b e, c", "Links: f"]
    text = tokenise(reader.tokenizer, graph, ["cat", "red fox", *words[2:]])
    assert text.nodes.tolist() == [-1, -1, 1, 1, 2, 3, 1, 0]


@pytest.mark.parametrize("hops", [0, 1, 2, 3, 4])
def test_a_token_outside_the_window_gets_no_attention(reader, hops):
    question = task.generate(1, "test", 0)[0]
    text, distances = reader.read(question), ops.hop_distances(question.graph)
    nodes = text.nodes.tolist()
    inside = torch.tensor(
        [[key < 0 or distances[query, key] <= hops for key in nodes] for query in nodes]
    ).tril()
    assert torch.equal(inside, torch.ones_like(inside).tril()) == (hops == task.DIAMETER)
    layers = torch.stack(reader.attention(text, hops))
    assert layers.shape == (2, 2, 15, 15)
    assert (layers[..., ~inside] == 0).all() and (layers[..., inside] > 0).all()


def test_the_widest_window_is_the_ordinary_model_whatever_the_padding(reader):
    whole = task.generate(1, "test", 0)[0]
    questions = [whole, whole._replace(edges=whole.edges[:, 2:])]
    alone = [reader.model(reader.read(one).ids[None]).logits[0, -1, reader.answers] for one in questions]
    torch.testing.assert_close(reader.logits(questions, task.DIAMETER), torch.stack(alone))


def test_a_folder_without_a_model_is_refused(tmp_path):
    pytest.importorskip("transformers")
    from examples.graph_language.reader import Reader

    with pytest.raises(InputError, match="name or folder"):
        Reader(str(tmp_path))


def test_the_example_tunes_and_diagnoses(tiny_gpt2, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    options = [f"--model={tiny_gpt2}", "--steps=3", "--questions=2", f"--out={tmp_path}"]
    monkeypatch.setattr(sys, "argv", ["language_model.py", *options])
    runpy.run_path(EXAMPLES / "language_model.py", run_name="__main__")
    summary = json.loads((tmp_path / "attention.json").read_text())
    assert sum(summary["mass_by_hop"]) == pytest.approx(1) and summary["mass_by_hop"][3:5] == [0, 0]
    assert summary["jensen_shannon"] > 0 and len(summary["disruption"]["scores"]) == 5
    assert len(list(tmp_path.glob("*.png"))) == 4 and "shuffle all nodes" in capsys.readouterr().out
