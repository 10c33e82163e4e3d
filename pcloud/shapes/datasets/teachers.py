"""What trained classifiers make of each training shape, for a new one to learn from (arXiv 1503.02531)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pcloud.core.loading import load
from pcloud.errors import InputError
from pcloud.progress import Track
from pcloud.shapes.datasets.shapes import Shapes
from pcloud.shapes.predictor import Classifier


def load_teachers(models: Sequence[str], shapes: Shapes) -> list[Classifier]:
    """Refuse any that is no classifier of all the shapes' classes."""
    teachers = []
    for name in models:
        teacher = load(name)
        if shapes.scheme or not isinstance(teacher, Classifier):
            raise InputError(f"data.teachers is for classifiers of shapes, so {name} cannot teach here")
        if unknown := sorted({*shapes.classes} - {*teacher.names.values()}):
            raise InputError(f"the teacher {name} does not know the class {unknown[0]!r}; leave it out")
        teachers.append(teacher)
    return teachers


def teachers_logits(teachers: Sequence[Classifier], shapes: Shapes, track: Track) -> Tensor:
    """(S, C) the teachers' mean log probabilities. They see each shape whole, upright and unvaried."""
    found = []
    for teacher in teachers:
        columns = [list(teacher.names.values()).index(name) for name in shapes.classes]
        results = teacher.predict_many(map(shapes.cloud, track(range(len(shapes)), "Teaching")), up=shapes.up)
        found.append(np.stack([result.scores[columns] for result in results]))
    return torch.from_numpy(np.stack(found)).clamp(min=1e-20).log().mean(0)
