import json
from pathlib import Path

from tests.support import TINY, write_modelnet


def test_score_and_invariance_share_one_report(tiny_run, command):
    scored = json.loads(command("eval", "score", tiny_run, "--json", "--out=report").out)
    assert scored["shapes"] == sum(map(sum, scored["confusion"])) == 200 and scored["accuracy"] > 0.4
    assert "Invariant within" in command("eval", "invariance", tiny_run, "--shapes=20", "--out=report").out
    page = Path(scored["report"]).read_text()
    assert f"{scored['accuracy']:.2%}" in page and "Invariant within" in page
    assert page.count("data:image/png") == 3

    command(
        "eval", "invariance", "modelnet40", "--data.name=generated", "--shapes=2", "--out=report", status=1
    )
    page = Path(scored["report"]).read_text()
    assert "NOT invariant" in page and "Accuracy" not in page  # that score belongs to other weights


def test_the_validation_split_gives_the_figure_that_training_saw(command):
    trained = json.loads(command(*TINY, "--trainer.precision=32", "--json").out)
    scored = json.loads(command("eval", "score", "runs/demo", "--split=validation", "--json").out)
    assert scored["shapes"] == 80 and abs(scored["accuracy"] - trained["val_accuracy"]) < 1.5 / 80
    assert scored["report"] == "runs/demo/report.html"
    command("eval", "score", "runs/demo")
    assert all(title in Path(scored["report"]).read_text() for title in ("Test score", "Validation score"))


def test_class_names_stay_text(tmp_path, command):
    names = ["<script>alert(1)</script>", r"$\broken{$ [bold]x[/bold]"]
    data = f"--data.root={write_modelnet(tmp_path / 'data', names)}"
    command(*TINY, "--data.name=modelnet40", data, "--out=run")
    printed = command("eval", "score", "run", data).out
    assert all(name in printed for name in names)
    page = Path("run/report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_missing_data_is_one_line(command):
    printed = command("eval", "score", "modelnet40", "--json", status=2)
    assert printed.out == "" and printed.err.count("\n") == 1 and "datasets/modelnet40" in printed.err


def test_a_segmenter_gets_both_mious_a_table_and_pictures(command, segmenter_run):
    printed = command("eval", "score", segmenter_run, "--split=validation", "-o", "out").out
    assert all(words in printed for words in ("Instance mIoU", "class mIoU", "point accuracy", "Lamp"))
    command("eval", "score", segmenter_run, "--split=validation", "--infer-category", "-o", "out")
    result = json.loads(command("eval", "invariance", segmenter_run, "--shapes=3", "-o", "out", "--json").out)
    assert result["passed"] and 0.5 < result["transforms"]["noise"]["label_agreement"] < 1
    page = Path("out/report.html").read_text()
    assert "categories inferred rightly" in page and page.count("<img") == 5


def test_a_model_is_not_scored_on_the_other_kind_of_data(command, segmenter_run, tiny_run):
    assert "is a segmenter" in command("eval", "score", segmenter_run, "--data.name=generated", status=2).err
    assert (
        "is a classifier" in command("eval", "score", tiny_run, "--data.name=generated-parts", status=2).err
    )
