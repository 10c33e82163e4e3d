"""Train a GPS network on a benchmark, and test the epoch that validates best."""

import time
from copy import deepcopy
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from tqdm import trange

from pcloud.core.training.machine import fast_bfloat16
from pcloud.core.training.optimiser import MuonAdamW, Optimisation
from pcloud.graphs import GpsSettings, GraphAnswer, GraphPredictor, score_graphs
from pcloud.graphs.datasets.module import GraphData
from pcloud.graphs.scoring import graph_metrics
from pcloud.graphs.task import make_task

VALIDATIONS = 25  # in a run, at most


@dataclass
class Recipe(GpsSettings):
    """A network, and how it is trained."""

    epochs: int = 10
    learning_rate: float = 2e-3
    muon_rate: float = 1e-2
    weight_decay: float = 0.05
    balance: float = 0.0
    spectral_inputs: bool = False


def train_and_test(data: GraphData, recipe: Recipe, metric: str, seed: int) -> dict[str, float]:
    """The metric on the validation and the test split, and the CPU time of the training."""
    torch.manual_seed(seed)
    data.geometry.spectral_inputs = recipe.spectral_inputs
    settings = GpsSettings(**{field.name: getattr(recipe, field.name) for field in fields(GpsSettings)})
    rates = Optimisation(recipe.learning_rate, recipe.muon_rate, recipe.weight_decay)
    task: Any = make_task(data.names, data.counts, data.geometry, settings, rates, recipe.balance)
    network = task.network
    if network.m > data.m:
        data.prepare_for(network)
        data.spectra.clear()
    data.setup("fit")
    optimiser = MuonAdamW(network, network.hidden_matrices(), rates)
    steps = recipe.epochs * len(data.train_dataloader())
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rates.factor(step, steps))
    best, started = -np.inf, time.process_time()
    for epoch in (bar := trange(recipe.epochs, desc=f"seed {seed}", mininterval=10)):
        network.train()
        data.seed = seed * recipe.epochs + epoch
        for features, topology, targets in data.train_dataloader():
            with torch.autocast("cpu", enabled=fast_bfloat16("cpu")):
                outputs = network(features, topology)
            optimiser.zero_grad()
            task.loss(outputs.float(), targets).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
        if (recipe.epochs - 1 - epoch) % -(-recipe.epochs // VALIDATIONS) == 0:
            score = _validate(network.eval(), data)[metric]
            bar.set_postfix(validation=f"{score:.4f}", refresh=False)
            if score > best:
                best, weights = score, deepcopy(network.state_dict())
    seconds = time.process_time() - started
    network.load_state_dict(weights)
    tested = score_graphs(GraphPredictor(task.file, torch.device("cpu")), data.set.split("test"))
    return {"validation": best, "test": tested[metric], "seconds": seconds}


@torch.no_grad()
def _validate(network: Any, data: GraphData) -> dict[str, Any]:
    batches = [
        (network(features, topology), targets) for features, topology, targets in data.val_dataloader()
    ]
    outputs, targets = map(torch.cat, zip(*batches, strict=True))
    return graph_metrics(
        data.geometry.task, GraphAnswer.of(outputs, data.geometry, data.names), targets.numpy()
    )
