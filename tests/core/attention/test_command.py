import json
from pathlib import Path

import pytest
from pytest import approx

from pcloud.core.attention import GRADES, diagnosis
from pcloud.core.attention import command as attention
from pcloud.scenes.scoring import probe as scene_probe


@pytest.fixture
def diagnose(command, monkeypatch):
    """Without the pictures, which take longer than the rest."""
    for name in ("draw_hops", "draw_sinks", "draw_maps", "draw_disruption"):
        monkeypatch.setattr(attention, name, lambda *arguments: None)

    def run(*arguments):
        result = json.loads(command("eval", "attention", *arguments, "--json", "-o", "out").out)
        assert sum(result["mass_by_hop"]) == approx(1) and list(result["disruption"]["scores"])[1:] == [
            *GRADES
        ]
        return result

    return run


def test_a_classifier_gets_tables_and_a_report_with_pictures(tiny_run, command):
    printed = command("eval", "attention", tiny_run, "--items=4", "--max-hops=2", "-o", "out").out
    page, result = Path("out/report.html").read_text(), json.loads(Path("out/attention.json").read_text())
    for words in ("mass at 3+ hops", "Jensen-Shannon", "shuffle all nodes", "On 4 test shapes", "untrained"):
        assert words in printed and words in page
    assert page.count("data:image/png") == 4
    assert len(result["mass_by_hop"]) == 4 and result["uniform_by_hop"][0] == approx(1 / 12)
    assert result["compared"] == 4 and result["jensen_shannon"] > 0.01


def test_a_segmenter_is_at_no_distance_from_itself(segmenter_run, diagnose):
    result = diagnose(segmenter_run, "--items=2", "--against", segmenter_run)
    assert result["jensen_shannon"] == result["kolmogorov_smirnov"] == 0
    assert result["disruption"]["metric"] == "instance_miou"


def test_a_scene_model_is_measured_on_a_crop(scene_run, diagnose, monkeypatch):
    monkeypatch.setattr(scene_probe, "CROP", 600)
    monkeypatch.setattr(diagnosis, "PAIRS", 2000)
    result = diagnose(scene_run, "--items=1", "--split=validation")
    fine, coarse = result["layers"]
    assert fine["uniform_entropy"] > coarse["uniform_entropy"] and result["sampled_queries"]
    assert result["disruption"]["changed"]["shuffle"] > result["disruption"]["changed"]["swap"]


def test_refusals(tiny_run, segmenter_run, command):
    def refusal(*arguments):
        return command("eval", "attention", *arguments, status=2).err

    assert "model of dynamics" in refusal("rope")
    assert "share no tokens" in refusal(tiny_run, "--against=lidarhd")
    assert "is a segmenter" in refusal(segmenter_run, "--data.name=generated")
    assert "at most 100" in refusal(tiny_run, "--max-hops=1000")


def test_a_graph_model_keeps_its_usual_score_until_it_is_disrupted(command, diagnose):
    fake = {"num_graphs": 30, "avg_num_nodes": 30, "avg_degree": 2, "num_channels": 2, "task": "node"}
    network = {"width": 16, "depth": 1, "attention": "window", "hops": 2}
    data = "--config=graphs", "--data.dataset=FakeDataset", f"--data.arguments={json.dumps(fake)}"
    command("train", *data, f"--model.network={json.dumps(network)}", "--trainer.max_epochs=1", "--out=run")
    usual = json.loads(command("eval", "score", "run", "--json").out)
    result = diagnose("run", "--max-hops=2")
    assert result["disruption"]["scores"]["none"] == approx(usual["score"])
    assert result["disruption"]["changed"]["shuffle"] > result["disruption"]["changed"]["swap"]
    assert result["mass_by_hop"][3] == 0 < result["uniform_by_hop"][3]
    assert "a model of graphs" in command("eval", "attention", "run", "--data.up=y", status=2).err
