"""Breadth-first search from many nodes at once."""

import torch
from torch import Tensor

from pcloud.ops.device.lists import entries_of, grouped
from pcloud.ops.pairs import Pairs

ROOTS = 4096  # searched together; a step holds every edge out of their last rings


def windows(neighbours: Pairs, hops: int, most: int) -> Pairs | None:
    """The nodes within `hops` of each, nearest first; or None if that is over `most` pairs."""
    count = len(neighbours.starts) - 1
    found = list[Tensor]()
    for own in torch.arange(count, device=neighbours.starts.device).split(ROOTS):
        rings = [own * (count + 1)]  # root * count + member
        while len(rings) <= hops and len(rings[-1]):
            places, edges = entries_of(neighbours, rings[-1] % count)
            reached = (rings[-1][places] // count * count + neighbours.columns[edges]).unique()
            # On an undirected graph, a step leads back by one ring at most.
            rings.append(reached[~torch.isin(reached, torch.cat(rings[-2:]), assume_unique=True)])
            if sum(map(len, found + rings)) > most:
                return None
        keys = torch.cat(rings)
        found.append(keys[(keys // count).argsort(stable=True)])
    keys = torch.cat(found)
    return grouped(keys // count, keys % count, count)
