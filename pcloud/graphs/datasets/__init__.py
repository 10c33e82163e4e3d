"""The datasets of graphs. Each reader gives lists of `Data`: by split, or all of them as "whole"."""

from pcloud.core import Dataset
from pcloud.registry import Registry

DATASETS: Registry[Dataset] = Registry(
    {
        "graphs": Dataset(
            "pcloud.graphs.datasets.pyg:open_parts",
            "name a class of torch_geometric.datasets in data.dataset",
        )
    },
    "pcloud.datasets.graphs",
)
