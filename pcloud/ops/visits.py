"""What random walks leave behind: an estimate of Phi, kept by step so that any f can be applied."""

from typing import Any, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from pcloud.ops.structures import exportable

CROWD = 32  # the meetings for each visit at which a hub's outer products become the cheaper form


@exportable
class Visits(NamedTuple):
    """One set of walks. A hub is a node in its role as a place that walkers visit."""

    starts: Int[Tensor, " nodes+1"]  # node i has the entries `starts[i] : starts[i + 1]`
    hubs: Int[Tensor, " entries"]
    loads: Float[Tensor, "steps room"]  # with room for at least the entries

    def phi(self, f: Float[Tensor, "*heads steps"]) -> Float[Tensor, "*heads room"]:
        """Each entry's value."""
        return (f[..., None] * self.loads.to(f.device)).sum(-2)

    def owners(self) -> Int[Tensor, " entries"]:
        """The node whose walkers made each entry."""
        return torch.repeat_interleave(self.starts.diff().long(), output_size=len(self.hubs))


def split_walks(operands: list[Tensor]) -> tuple[Tensor, Visits, Visits]:
    """Each node's row in the flattened batch, and the queries' and the keys' visits."""
    return operands[0], Visits(*operands[1:4]), Visits(*operands[4:])


def is_crowded(queries: Any, keys: Any) -> Any:
    """Whether a hub with so many visitors of each kind stays out of the mask's entries."""
    return queries * keys > CROWD * (queries + keys)
