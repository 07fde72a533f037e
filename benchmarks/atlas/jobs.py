"""Which data and which estimator a seed stands for."""

import math
from typing import Any

import numpy as np

from benchmarks.atlas.data import Drawn
from benchmarks.speed.cases import Machine

# A job is drawn again if a rough count of a peer's multiply-adds is past this: some ten seconds.
MOST_WORK = 6e10

#: Each kind's share of the jobs, most rows, range of features, most classes, and scalings.
SHAPES: dict[str, tuple[float, int, tuple[int, int], int, tuple[str, ...]]] = {
    "table": (0.36, 100_000, (2, 200), 200, ("standardised", "standardised", "standardised", "")),
    "embeddings": (0.16, 30_000, (64, 2048), 200, ("", "unit rows", "standardised")),
    "gaussian": (0.06, 100_000, (2, 5000), 5, ("",)),
    "one-hot": (0.12, 100_000, (20, 5000), 5, ("", "standardised")),
    "words": (0.1, 100_000, (1000, 100_000), 50, ("TF-IDF", "unit rows", "")),
    "images": (0.1, 30_000, (784, 784), 10, ("",)),
    "news": (0.1, 15_935, (62_061, 62_061), 20, ("TF-IDF", "unit rows")),
}
#: Each machine, with its share for dense data and for text.
MACHINES: list[tuple[str, dict[str, Any], float, float]] = [
    ("SVC", {}, 0.42, 0.15),
    ("SVC", {"kernel": "poly"}, 0.06, 0.0),
    ("SVC", {"kernel": "linear"}, 0.1, 0.2),
    ("NuSVC", {"nu": 0.2}, 0.03, 0.0),
    ("SVR", {}, 0.1, 0.0),
    ("OneClassSVM", {"nu": 0.1}, 0.03, 0.0),
    ("LinearSVC", {}, 0.16, 0.4),
    ("LinearSVC", {"loss": "hinge"}, 0.06, 0.15),
    ("LinearSVC", {"penalty": "l1"}, 0.04, 0.1),
]


def draw(seed: int) -> tuple[Drawn, Machine]:
    rng = np.random.default_rng([14, seed])
    kind = str(rng.choice(list(SHAPES), p=[shape[0] for shape in SHAPES.values()]))
    _, most_rows, widths, most_classes, scalings = SHAPES[kind]
    shares = [machine[3 if kind in ("words", "news") else 2] for machine in MACHINES]
    estimator, params, *_ = MACHINES[rng.choice(len(MACHINES), p=shares)]
    params, scaling = dict(params), str(rng.choice(scalings))
    if "nu" not in params:
        params["C"] = float(rng.choice([0.1, 1, 1, 1, 10, 10, 100]))
    if params.get("kernel") == "linear" and not scaling and kind in ("table", "one-hot"):
        scaling = "standardised"  # LIBSVM would not end.
    while True:
        rows, features = _log_uniform(rng, 100, most_rows), _log_uniform(rng, *widths)
        classes = 2 if rng.random() < 0.55 else _log_uniform(rng, 3, most_classes)
        classes = 2 if "nu" in params else 0 if estimator == "SVR" else min(classes, rows // 8)
        filled = {"one-hot": 12, "words": 60, "news": 80}.get(kind, features)
        work = 300 * max(classes - 1, 1) * filled if estimator == "LinearSVC" else 0
        if rows * (work or rows * (20 + filled / 4)) <= MOST_WORK and rows * filled <= 3e7:
            break
    is_rbf = estimator != "LinearSVC" and "kernel" not in params
    if is_rbf and scaling and rng.random() < 0.4:
        unit = 1 / filled if scaling == "standardised" and kind != "one-hot" else 1.0
        unit = 1 / features if kind == "one-hot" else unit
        params["gamma"] = float(f"{unit * 10 ** rng.uniform(-1, 0.7):.2g}")
    noise = float(rng.choice([0, 0, 0.05, 0.1, 0.3]))
    return Drawn(kind, rows, features, classes, noise, scaling, seed), Machine(estimator, **params)


def _log_uniform(rng: Any, low: int, high: int) -> int:
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))
