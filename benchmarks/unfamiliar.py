"""How well `unfamiliar` tells ModelNet40's test shapes from kinds of object that it lacks."""

import argparse

import numpy as np
from scipy.stats import mannwhitneyu

import pcloud
from pcloud.core import Source

LACKING = ("Bag", "Cap", "Earphone", "Knife", "Motorbike", "Pistol", "Rocket", "Skateboard")


def auroc(known: list[float], others: list[float]) -> float:
    """The chance that one of the others scores above a known shape."""
    return float(mannwhitneyu(others, known).statistic) / (len(known) * len(others))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modelnet", help="the folder of ModelNet40")
    parser.add_argument("parts", help="the folder of ShapeNetPart")
    parser.add_argument("--model", default="modelnet40-scan")
    options = parser.parse_args()
    model, random = pcloud.load(options.model), np.random.default_rng(1)
    shapes, parts = (
        Source("modelnet40", options.modelnet).open("test"),
        Source("shapenetpart", options.parts).open("test"),
    )
    known = model.predict_many(shapes.sources, up=shapes.up)
    # As many points as the known shapes have, so that density gives nothing away.
    others = {
        name: model.predict_many(
            [parts.sources[row][:1024] for row in np.flatnonzero(parts.labels == parts.classes.index(name))],
            up=parts.up,
        )
        for name in LACKING
    }
    others["all eight kinds"] = [result for results in others.values() for result in results]
    others["Gaussian noise"] = model.predict_many(random.normal(size=(50, 1024, 3)))
    print("| shapes | count | called unfamiliar | AUROC | of the top probability |\n|---|---|---|---|---|")
    for name, results in {"ModelNet40": known, **others}.items():
        scores = [[result.unfamiliar for result in own] for own in (known, results)]
        doubts = [[-result.scores.max() for result in own] for own in (known, results)]
        flagged = np.mean(np.array(scores[1]) > 0.5)
        print(f"| {name} | {len(results)} | {flagged:.0%} | {auroc(*scores):.3f} | {auroc(*doubts):.3f} |")


if __name__ == "__main__":
    main()
