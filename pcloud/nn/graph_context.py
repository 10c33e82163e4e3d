"""The graph and the random walks of one forward pass, which all the blocks on that graph share."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import nn

from pcloud.nn import Context
from pcloud.nn.attention import Attention
from pcloud.ops import Graph, Walks
from pcloud.ops.walks import seeded_walks


def with_graph(context: Context, blocks: nn.Module, graph: Callable[[], Graph]) -> Context:
    """`context` with what the attention of `blocks` reads of `graph()`: itself, walks on it, or nothing."""
    read = any(isinstance(part, Attention) and part.reads_graph for part in blocks.modules())
    return replace(context, graph=graph() if read else None, walks=walks_for(blocks, graph))


def walks_for(blocks: nn.Module, graph: Callable[[], Graph]) -> Walks | None:
    """Walks on `graph()` if any of `blocks` reads them. Otherwise no graph is made and no number drawn.

    Training takes a new seed from torch's generator, so that a model cannot learn one sample's noise.
    Inference always takes the same, so that predictions repeat.
    """
    if not any(isinstance(part, Attention) and part.reads_walks for part in blocks.modules()):
        return None
    return seeded_walks(graph(), torch.randint(2**62, ()) if blocks.training else torch.tensor(0))
