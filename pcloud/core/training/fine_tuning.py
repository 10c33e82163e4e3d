"""Start a new model from a trained one."""

import json
from dataclasses import asdict, replace

import torch

from pcloud.core.model_file import ModelFile
from pcloud.dynamics.model.interlacer import Interlacer
from pcloud.errors import InputError
from pcloud.scenes.geometry.inputs import input_channels, input_columns
from pcloud.scenes.model import SceneNetwork
from pcloud.shapes.model.segmenter import PctSegmenter
from pcloud.video.model.network import VisualNetwork

ENCODER = ("tokeniser.", "blocks.", "widen.")
FARTHEST = 30  # a ratio of sizes beyond this is another unit
INPUT_LAYER = "embed.0"  # of a scene network

Moving = Interlacer | VisualNetwork


@torch.no_grad()
def transfer(trained: ModelFile, new: ModelFile) -> list[str]:
    """Copy all the weights that the two share. Classes, parts and categories are matched by name.

    A classifier and a segmenter share the encoder alone. Returns what the user should know of the rest.

    Raises:
        InputError: their encoders differ in size.
    """
    if isinstance(new.network, Moving) and isinstance(trained.network, Moving):
        return _transfer_dynamics(trained.network, new.network)
    old, fresh = trained.network.state_dict(), new.network.state_dict()
    output = next(name for name, layer in new.network.named_modules() if layer is new.network.output)
    # Scans number their classes by shared standards, so a bare number takes the trained model's name for it.
    known = trained.names if isinstance(new.network, SceneNetwork) else {}
    named = [known.get(label, name) if name == str(label) else name for label, name in new.names.items()]
    names = list(trained.names.values()), named
    by_row = {output: names}
    if isinstance(new.network, PctSegmenter):
        by_row |= dict.fromkeys(
            ("category", "recognise"), ([*trained.categories] or [""], [*new.categories] or [""])
        )

    for name, tensor in fresh.items():
        layer = name.rpartition(".")[0] or name
        if type(trained.network) is not type(new.network) and not name.startswith(ENCODER):
            continue
        if layer == INPUT_LAYER and name.endswith("weight"):
            old[name] = _for_inputs(old[name], trained.network.geometry.inputs, new.network.geometry.inputs)  # type: ignore[union-attr]
        if name not in old or old[name].shape[layer in by_row :] != tensor.shape[layer in by_row :]:
            raise InputError(
                f"the network differs in {layer} from that of --init; leave out the model.network and "
                "data.geometry keys that change its size"
            )
        if layer not in by_row:
            tensor.copy_(old[name])
            continue
        before, now = by_row[layer]
        for row, label in enumerate(now):
            if label in before:
                tensor[row] = old[name][before.index(label)]
    if not isinstance(new.network, SceneNetwork):
        return []
    remarks = [
        f"{len({*named} & {*trained.names.values()})} of {len(named)} classes start as --init learned them"
    ]
    if trained.strata and not new.strata:
        remarks.append(
            "If your classes part at the heights of --init, "
            f"add --model.strata '{json.dumps(asdict(trained.strata))}'"
        )
    return remarks


def _transfer_dynamics(trained: Moving, new: Moving) -> list[str]:
    """The weights mean something only with the sizes that they learned in, so those come along."""
    if trained.motion.dimensions != new.motion.dimensions:
        raise InputError(f"--init is a model in {trained.motion.dimensions}-D, and the episodes are not")
    ratio = new.motion.extent / trained.motion.extent
    if not 1 / FARTHEST < ratio < FARTHEST:
        raise InputError(
            f"these scenes are {ratio:.3g} times the size of those that --init learned from; convert them to "
            "its unit, or train without --init"
        )
    mover = new if isinstance(new, Interlacer) else new.interlacer
    mover.motion = replace(trained.motion, dt=new.motion.dt)
    try:
        new.load_state_dict(trained.state_dict())
    except RuntimeError as error:
        raise InputError(
            "the network differs from that of --init; leave out the model.network and data.geometry keys "
            "that change its size"
        ) from error
    return [f"The network keeps the sizes of --init, whose typical step is {new.motion.speed:.3g}"]


def _for_inputs(weight: torch.Tensor, before: list[str], now: list[str]) -> torch.Tensor:
    """A scene network's first matrix for other inputs. A new one starts with no effect."""
    heights, inputs = weight.tensor_split([weight.shape[1] - input_channels(before)], 1)
    columns, known = weight.new_zeros(len(weight), input_channels(now)), input_columns(before)
    for name, place in input_columns(now).items():
        if name in known:
            columns[:, place] = inputs[:, known[name]]
    return torch.cat([heights, columns], 1)
