"""A whole family from outside the package. Its model learns to tell a cloud's radius from its spread."""

from dataclasses import dataclass

import numpy as np
import torch

from pcloud import core


@dataclass
class Settings:
    bias: bool = False


@dataclass
class Spread:
    power: float = 2.0

    def __call__(self, points):
        return torch.tensor([np.mean(np.abs(points) ** self.power) ** (1 / self.power)], dtype=torch.float32)


class SizeNetwork(core.Network):
    architecture = "size-line"

    def __init__(self, settings, geometry):
        super().__init__()
        self.settings, self.geometry = settings, geometry
        self.line = torch.nn.Linear(1, 1, settings.bias)

    @classmethod
    def from_description(cls, description):
        return cls(Settings(**description["network"]), Spread(**description["geometry"]))


class Sizer(core.Predictor):
    def predict(self, points):
        return self.network.line(self.geometry(points)).item()


def spheres(source, split, track):
    random = np.random.default_rng(len(split))
    directions = random.normal(size=(200, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return [(radius * directions, radius) for radius in random.uniform(1, 2, 16)]


class SphereData(core.SteppedData):
    linked = ("geometry",)

    def __init__(self, name: str = "spheres", steps: int = 60, geometry: Spread = Spread()):  # noqa: B008
        super().__init__(steps, workers=0)
        self.spheres, self.geometry = core.Source(name).open("train"), geometry
        self.train_rows, self.validation_rows = np.arange(16), np.arange(0)

    def facts(self):
        return core.Facts("spheres", [self.rows])

    def training_batch(self, number):
        points, radius = self.spheres[number % 16]
        return self.geometry(points), radius

    validation_batch = training_batch


class SizeTask(core.Task):
    def training_step(self, batch, index):
        loss = (self.network.line(batch[0]) - batch[1]).abs().mean()
        self.log("train_loss", loss, on_epoch=True, on_step=False, batch_size=1)
        return loss


def make_task(geometry: Spread, network: Settings = Settings(), rate: float = 0.1) -> core.Task:  # noqa: B008
    return SizeTask(core.ModelFile(SizeNetwork(network, geometry)), core.Optimisation(rate, weight_decay=0))


class Measuring(core.Job):
    def answer(self, file, cloud):
        size = self.model.predict(cloud.points) * (2 if self.options.diameter else 1)
        return {"file": file, "points": len(cloud), "size": size}, None

    def show(self, entries):
        core.print_table(["file", "size"], [[entry["file"], entry["size"]] for entry in entries])

    def finish(self, result):
        pass


def fit(model, options, stem):
    errors = [abs(model.predict(points) - radius) for points, radius in core.Source("spheres").open("test")]
    return {"error": max(errors), "limit": options.limit}


def fit_section(model, summary):
    table = [["largest error"], [f"{summary['error']:.3f}"]]
    return core.Section(
        "Fit", "Radii of spheres", {"Errors": table}, failed=summary["error"] > summary["limit"]
    )


FAMILY = core.Family(
    "sizes",
    architectures={"size-line": core.Architecture(SizeNetwork, Sizer, __file__.replace(".py", ".yaml"))},
    datasets={"spheres": core.Dataset(spheres)},
    data=SphereData,
    task=make_task,
    describe_model=lambda model: {"power": model.geometry.power},
    checks={
        "fit": core.Check(
            "errors of radii", fit, fit_section, [core.Flag("--limit", type=float, default=0.1)]
        )
    },
    predict=Measuring,
    predict_flags=[core.Flag("--diameter", action="store_true")],
)
