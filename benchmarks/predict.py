"""Warm `predict` on 1,024 points, geometry included, against DGCNN's forward pass."""

from itertools import pairwise

import torch
from timing import arguments, race, surface
from torch import Tensor, nn

import pcloud
from pcloud.core import Source


def layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.LeakyReLU(0.2))


class Dgcnn(nn.Module):
    """The classifier of Wang et al. (arXiv 1801.07829) for one cloud, with untrained weights.

    Four edge convolutions (64, 64, 128, 256) on k = 20 neighbours in feature space, 1,024 pooled
    channels, and a head of 512 and 256.
    """

    def __init__(self) -> None:
        super().__init__()
        self.edges = nn.ModuleList(layer(2 * a, b) for a, b in pairwise((3, 64, 64, 128, 256)))
        self.widen = layer(512, 1024)
        self.head = nn.Sequential(layer(2048, 512), layer(512, 256), nn.Linear(256, 40))

    def forward(self, features: Tensor) -> Tensor:
        outputs = []
        for edge in self.edges:
            nearness = 2 * features @ features.T - features.square().sum(1)
            neighbours = features[nearness.topk(20).indices]
            own = features[:, None].expand_as(neighbours)
            pairs = torch.cat([neighbours - own, own], 2)
            features = edge(pairs.flatten(0, 1)).unflatten(0, pairs.shape[:2]).amax(1)
            outputs.append(features)
        wide = self.widen(torch.cat(outputs, 1))
        return self.head(torch.cat([wide.amax(0), wide.mean(0)])[None])


def main() -> None:
    parser = arguments(__doc__, rounds=25)
    parser.add_argument("--data.root", dest="root", help="ModelNet40, to time batches of its shapes too")
    options = parser.parse_args()
    points, dgcnn = surface(1024), torch.inference_mode()(Dgcnn().eval())
    upright, invariant = pcloud.load("modelnet40"), pcloud.load("modelnet40-invariant")
    rivals = {
        "modelnet40": lambda: upright.predict(points),
        "modelnet40-invariant": lambda: invariant.predict(points),
        "DGCNN": lambda: dgcnn(torch.from_numpy(points)),
    }
    race("One cloud of 1,024 points, float32", rivals, "DGCNN", options.rounds)
    if options.root:
        clouds = Source("modelnet40", options.root).open("train").sources[::38][:256]
        scan = pcloud.load("modelnet40-scan")
        rivals = {
            "modelnet40, predict_many": lambda: upright.predict_many(clouds),
            "modelnet40-scan, predict_many": lambda: scan.predict_many(clouds),
            "modelnet40, a loop over predict": lambda: [upright.predict(cloud) for cloud in clouds],
        }
        race("256 shapes of ModelNet40", rivals, "modelnet40, a loop over predict", rounds=3)


if __name__ == "__main__":
    main()
