import json
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import pcloud
from pcloud.cli import main
from pcloud.nn.attention import ATTENTIONS
from pcloud.scenes.datasets.generated import generate_scene
from pcloud.scenes.datasets.module import SceneData
from pcloud.scenes.geometry import SceneSettings
from pcloud.scenes.task import SceneSegmentation, make_task
from tests.scenes.survey.surveys import write_survey

QUICK = [
    *("train", "--config=scenes", "--trainer.max_epochs=2", "--data.steps=3", "--data.crop=600"),
    *("--data.geometry.voxels=[0.8,2.5]", "--model.network.widths=[16,16]"),
    *("--model.network.depths=[1,1]", "--model.network.returns=[0,0]"),
]
GENERATED = [*QUICK, "--data.name=generated-scenes"]


def write_scenes(folder, count=4, suffix=".laz", scale=1.0):
    Path(folder).mkdir(parents=True)
    for seed in range(count):
        cloud, labels = generate_scene(seed)
        fields = {"intensity": np.uint16(cloud.fields["intensity"] * 1000), "label": np.uint8(labels)}
        pcloud.write(f"{folder}/{seed}{suffix}", pcloud.PointCloud(cloud.points * scale, fields=fields))


def weights(run):
    return torch.load(Path(run, "last.ckpt"))["state_dict"]


def test_a_run_on_ones_own_files_learns_and_is_scored_on_the_others(command):
    write_scenes("data", 6)
    options = ["--data.root=data", "--data.validation=0.2", "--data.steps=30", "--data.workers=1", "--json"]
    printed = command(*QUICK, *options)
    assert "Inputs: coordinates, intensity\n" in printed.err and "4 scenes" in printed.err
    assert json.loads(printed.out)["val_miou"] > 0.7
    model = pcloud.load("runs/scenes")
    assert model.geometry.inputs == ["intensity"]  # the files have neither returns nor colours
    assert list(map(len, model.training["split"].values())) == [4, 1]
    assert json.loads(command("eval", "score", "runs/scenes", "--data.root=data", "--json").out)["miou"] > 0.7


def test_an_interrupted_run_resumes_to_the_same_weights_with_any_number_of_workers(command, monkeypatch):
    step = SceneSegmentation.training_step

    def failing(task, batch, index):
        if (task.current_epoch, index) == (1, 1):
            raise MemoryError
        return step(task, batch, index)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(SceneSegmentation, "training_step", failing)
        main(GENERATED)
    assert "Resuming" in command(*GENERATED).err
    assert "the last epoch" in command(*GENERATED, "--out=whole", "--data.workers=2").out
    torch.testing.assert_close(weights("runs/scenes"), weights("whole"), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("attention", "encoding"), list(zip([*ATTENTIONS, "none"], ["rope", "none", "wire"] * 3, strict=False))
)
def test_every_attention_trains_in_bfloat16_too(command, attention, encoding):
    network = [f"--model.network.attention={attention}", f"--model.network.encoding={encoding}"]
    command(*GENERATED, *network, "--trainer.max_epochs=1", "--trainer.precision=bf16-mixed")
    assert np.isfinite(pcloud.load("runs/scenes").predict(generate_scene(9)[0]).scores).all()


def test_fine_tuning_keeps_what_was_learned_although_the_new_files_lack_an_input(command):
    write_scenes("data")
    for path in Path("data").iterdir():
        cloud = pcloud.read(path)
        cloud.fields["intensity"][:] = 0
        pcloud.write(path, cloud, overwrite=True)
    command(*QUICK, "--data.name=generated-scenes", "--out=first")
    still = ["--model.optimisation.learning_rate=0", "--model.optimisation.muon_rate=0"]
    command("train", "--init=first", "--data.root=data", "--trainer.max_epochs=1", "--data.steps=1", *still)
    first, second = pcloud.load("first"), pcloud.load("runs/scenes")
    assert (first.geometry.inputs, second.geometry.inputs) == (["intensity"], [])
    points = generate_scene(9)[0].points
    with torch.no_grad():
        second.network.output.load_state_dict(first.network.output.state_dict())
    np.testing.assert_allclose(second.predict(points).scores, first.predict(points).scores, atol=1e-4)


def test_fine_tuning_knows_semantickitti_and_says_what_it_kept(command):
    cloud, labels = generate_scene(0)
    for sequence in ("00", "08"):
        for folder, name, values in [
            ("velodyne", "0.bin", np.float32(np.c_[cloud.points + int(sequence), cloud.fields["intensity"]])),
            ("labels", "0.label", np.where(labels == labels[0], 40, 252).astype("<u4")),
        ]:
            Path("data/sequences", sequence, folder).mkdir(parents=True)
            values.tofile(Path("data/sequences", sequence, folder, name))
    tiny = ["--data.root=data", "--trainer.max_epochs=1", "--data.steps=1", "--data.crop=500"]
    assert "19 of 19 classes start" in command("train", "--init=semantickitti", *tiny).err
    assert "--model.strata '{" in command("train", "--init=lidarhd", *tiny, "--out=other").err
    other = pcloud.load("other")
    assert (other.geometry.voxels, other.votes) == (pcloud.load("semantickitti").geometry.voxels, 3)
    command("train", "--init=lidarhd", *tiny, "--model.votes=1", "--out=single")
    assert pcloud.load("single").votes == 1


def test_class_weights_count_and_ignored_points_do_not():
    task = make_task({2: "common", 7: "rare"}, [900, 100], SceneSettings(), class_weights=0.5)
    logits, labels = torch.zeros(4, 2, requires_grad=True), torch.tensor([0, 1, -1, -1])
    task._loss(logits, labels).backward()
    pulls = logits.grad.abs().sum(1)
    assert pulls[2:].tolist() == [0, 0] and pulls[1] - pulls[0] == pytest.approx(0.5)
    assert task._loss(logits, torch.full((4,), -1)) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model.class_weights=[1,2]"], "4 weights that are not negative, for ground, tree"),
        (["--model.network.widths=[16]"], "each need 2 numbers"),
        (["--data.scale=0"], "scale must be above zero"),
        (["--data.augmentation.thin=2"], "augmentation.thin must be from 0 to 1"),
        (["--init=modelnet40"], "not a model of scenes"),
    ],
)
def test_bad_settings_are_refused_in_one_line(command, options, message):
    assert message in command(*GENERATED, *options, status=2).err.splitlines()[-1]


def test_a_run_of_the_first_release_resumes_with_its_own_defaults(command, monkeypatch):
    command(*GENERATED)
    config = Path("runs/scenes/config.yaml")
    settings = yaml.safe_load(config.read_text())
    for key in ("partial", "las_classes"):
        del settings["data"][key]
    del settings["data"]["augmentation"]["terrain"]
    settings["data"]["scale"] = 1.0
    config.write_text(former := config.read_text().splitlines(keepends=True)[0] + yaml.safe_dump(settings))
    used = []
    monkeypatch.setattr(SceneData, "setup", lambda data, stage: used.append(data))
    assert "Resuming in runs/scenes:" in command(*GENERATED).err
    assert (used[0].scale, used[0].augmentation.terrain.share, config.read_text()) == (1, 0, former)


@pytest.mark.parametrize(("options", "scale"), [([], 0.3048), (["--data.scale=1"], 1)])
def test_scoring_keeps_the_units_of_training(command, options, scale):
    for seed in range(2):
        cloud, labels = generate_scene(seed)
        table = np.column_stack([cloud.points, labels])
        write_survey(f"feet/{seed}.laz", table, "EPSG:2992", classification=labels)
    command(*QUICK, "--data.root=feet", *options)
    printed = command("eval", "score", "runs/scenes", "--data.root=feet", "--json").out
    assert json.loads(printed)["scale"] == scale
