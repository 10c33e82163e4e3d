"""A dataset and an attention kind from outside pcloud. `pyproject.toml` registers both.

pip install ./examples/plugin
pcloud train --config examples/plugin/cosine.yaml --data.root FOLDER
"""

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize

from pcloud.core import Dataset, Source
from pcloud.nn.attention import DenseAttention
from pcloud.progress import Track
from pcloud.shapes import Shapes


def read_arrays(source: Source, split: str, track: Track) -> Shapes | None:
    """`shapes-SPLIT.npz`, with (shapes, n, 3) `points`, their `labels`, and the names of the `classes`."""
    path = source.folder() / f"shapes-{split}.npz"
    if not path.is_file():
        return None
    with np.load(path) as arrays:
        names = [f"{path.name}[{row}]" for row in range(len(arrays["labels"]))]
        return Shapes(list(arrays["points"]), arrays["labels"], names, arrays["classes"].tolist(), up="z")


SHAPE_ARRAYS = Dataset(
    read_arrays,
    where_to_get="point --data.root at a folder with shapes-train.npz and shapes-test.npz",
    marks=["shapes-train.npz"],
)


class CosineAttention(DenseAttention):
    """Softmax attention on the cosine of each query and key, over a temperature."""

    options = ("temperature",)

    def __init__(self, head_dim: int, temperature: float = 0.1) -> None:
        super().__init__(head_dim)
        self.temperature = temperature

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        return normalize(queries, dim=-1) @ normalize(keys, dim=-1).mT / self.temperature
