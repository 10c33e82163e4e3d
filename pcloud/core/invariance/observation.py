"""What a function made of one cloud, and how far two such results differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
import torch

from pcloud.errors import InputError
from pcloud.ops import Graph, Spectrum


@dataclass(frozen=True)
class Observation:
    """What a function made of one cloud. Give any of the parts; rows follow the input's rows.

    Attributes:
        output: an array for the whole cloud, such as class scores.
        label: a whole number, such as the predicted class.
        encoding: (N, m), one row per point, or a `Spectrum`.
        graph: an (N, N) adjacency matrix, sparse or dense, or a `Graph`.
        per_point: `output` and `label` have a row for each point instead, as a segmenter's do.
    """

    output: Any = None
    label: Any = None
    encoding: Any = None
    graph: Any = None
    per_point: bool = False


def as_observation(result: Any, margin: float | None = None) -> Observation:
    """Read a function's result. A vector's label is its largest entry, if that leads by over `margin`."""
    if isinstance(result, Graph):
        return Observation(graph=result)
    if isinstance(result, Spectrum):
        return Observation(encoding=result)
    if hasattr(result, "scores"):  # a model's prediction
        return Observation(result.scores, result.labels, per_point=np.ndim(result.labels) > 0)
    if not isinstance(result, Observation):
        output = _array(result)
        ranked = output.ndim == 1 and len(output) > 1
        clear = ranked and (margin is None or np.ptp(np.sort(output)[-2:]) > margin)
        return Observation(output, int(output.argmax()) if clear else None)
    if all(part is None for part in (result.output, result.label, result.encoding, result.graph)):
        raise InputError("the function returned an empty Observation, so there is nothing to compare")
    return result


def _array(values: Any) -> np.ndarray:
    if values is None:
        raise InputError("the function returned None where an array was expected")
    values = values.vectors if isinstance(values, Spectrum) else values
    try:
        return np.array(values.detach().cpu().double().numpy() if torch.is_tensor(values) else values, float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the function returned a {type(values).__name__} where an array of numbers was expected; "
            "return one array, or an Observation"
        ) from error


def _adjacency(graph: Any) -> scipy.sparse.csr_array:
    if isinstance(graph, Graph):
        return graph.adjacency()
    return scipy.sparse.csr_array(graph if scipy.sparse.issparse(graph) else _array(graph), dtype=float)


def compare(before: Observation, after: Observation, rows: np.ndarray, count: int) -> dict[str, float]:
    """Each part's change, and the share of labels kept. `after` saw the rows `rows` of `count` points."""

    def expected(part: str, per_point: bool) -> np.ndarray:
        values = _array(getattr(before, part))
        if per_point and values.shape[:1] != (count,):
            raise InputError(f"the {part} needs a row for each of {count} points, not {values.shape}")
        return values[rows] if per_point else values

    found = {}
    if before.label is not None:
        labels = expected("label", before.per_point)
        now = np.asarray(after.label)
        found["label"] = float(np.mean(labels == now)) if labels.shape == now.shape else 0.0
    if before.output is not None:
        found["output"] = _change(expected("output", before.per_point), _array(after.output))
    if before.encoding is not None:
        found["encoding"] = _change(expected("encoding", True), _array(after.encoding))
    if before.graph is not None:
        graph = _adjacency(before.graph)
        if graph.shape != (count, count):
            raise InputError(f"a graph must be {count} x {count}, not {graph.shape}")
        found["graph"] = _change(graph[rows][:, rows], _adjacency(after.graph))
    return found


def _change(before: Any, after: Any) -> float:
    if before.shape != after.shape:
        return np.inf
    with np.errstate(invalid="ignore"):
        change = float(abs(after - before).max())
    return change if np.isfinite(change) else np.inf
