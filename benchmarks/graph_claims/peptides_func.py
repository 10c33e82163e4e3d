"""Give the ten functions of 15,535 peptides from their atoms and bonds. It needs RDKit."""

import json
from hashlib import sha256
from pathlib import Path

import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_smiles
from tqdm import tqdm

from pcloud.errors import InputError
from pcloud.io.atomic import replacing

from .real.benchmark import Benchmark
from .real.training import Recipe

SPLITS = {"train": "train", "validation": "val", "test": "test"}


def read(root: Path) -> dict[str, list[Data]]:
    """The official splits. The molecules are parsed once, and kept in runs/."""
    root = root / "peptides_func" if (root / "peptides_func").is_dir() else root
    file = root / "peptide_multi_class_dataset.csv.gz"
    peptides, splits = pd.read_csv(file), json.loads((root / "splits.json").read_bytes())
    kept = Path("runs", f"peptides-{sha256(file.read_bytes()).hexdigest()[:12]}.pt")
    if not kept.exists():
        try:
            molecules = [from_smiles(smiles) for smiles in tqdm(peptides.smiles, "Molecules", mininterval=10)]
        except ImportError as error:
            raise InputError(f"SMILES need RDKit ({error}); run pip install rdkit") from error
        kept.parent.mkdir(exist_ok=True)
        with replacing(kept) as draft:
            torch.save(
                [(own.x.short(), own.edge_index.short(), own.edge_attr.short()) for own in molecules], draft
            )
    graphs = [
        Data(*(part.long() for part in parts), y=torch.tensor([json.loads(labels)], dtype=torch.float32))
        for parts, labels in zip(torch.load(kept), peptides.labels, strict=True)
    ]
    return {name: [graphs[row] for row in splits[key]] for name, key in SPLITS.items()}


TASK = Benchmark(
    read,
    "average_precision",
    "0.654 for GraphGPS (arXiv 2205.12454). With linear attention, the thesis in WIRE's repository has 0.625 "
    "with no encoding, 0.641 with the rotation, and 0.649 with eigenvectors as inputs",
    best=Recipe(
        width=48,
        depth=4,
        heads=2,
        attention="none",
        encoding="none",
        readout=256,
        readout_dropout=0.2,
        epochs=26,
    ),
    short=Recipe(width=32, depth=2, heads=2, key_width=16, readout=128, epochs=3),
    compared=("none", "linear", "eigenvectors", "wire", "wire-encoder", "kmip"),
    batch_size=32,
)
add_arguments, run, describe = TASK.add_arguments, TASK.run, TASK.describe
