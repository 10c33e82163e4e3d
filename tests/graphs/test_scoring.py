import numpy as np
import pytest
import torch
from torchmetrics.functional import auroc

from pcloud.graphs import GraphAnswer
from pcloud.graphs.scoring import graph_metrics


def test_roc_auc_equals_torchmetrics_with_ties_and_missing_targets():
    chances, targets = torch.rand(200, dtype=torch.float64).round(decimals=1), torch.randint(-1, 2, (200,))
    scores = torch.stack([1 - chances, chances], 1).numpy()
    answer = GraphAnswer(4 + scores.argmax(1), scores, {4: "a", 5: "b"})
    found = graph_metrics("classification", answer, np.where(targets < 0, -1, targets + 4))
    assert found["roc_auc"] == pytest.approx(float(auroc(chances, targets, "binary", ignore_index=-1)))
    labels = np.where(targets[:, None] < 0, np.nan, np.column_stack([1 - targets, targets]))
    assert graph_metrics("multilabel", answer, labels)["roc_auc"] == pytest.approx(found["roc_auc"])
    assert "roc_auc" not in graph_metrics("classification", answer, np.full(200, 4))
