"""The graphs of Platonov et al. (arXiv 2302.11640), from their own files."""

from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected


def read(name: str, root: Path) -> dict[str, list[Data]]:
    """One graph, with a column of masks for each of the ten splits."""
    with np.load(root / f"{name}.npz") as file:
        arrays = {key: torch.from_numpy(file[key]) for key in file}
    masks = {f"{split}_mask": arrays[f"{split}_masks"].T for split in ("train", "val", "test")}
    edges = to_undirected(arrays["edges"].T, num_nodes=len(arrays["node_labels"]))
    return {"whole": [Data(arrays["node_features"], edges, y=arrays["node_labels"], **masks)]}
