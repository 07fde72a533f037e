"""The exact path, leave-one-out and gradients, against the plain way to get each.

    python -m benchmarks.study [--rows 2000] [--repeats 3]

The path from C = 0.01 to 100 is timed against `SVC` on a grid of 100 values. Leave-one-out is timed
against a fit of `SVC` for each row, estimated from a sample of those fits. The gradients of 500
scores, by C, each row's weight, γ and a variant's parameters, are timed against one solve.
Compiling is not timed. It exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.datasets import make_classification, make_moons
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.speed.cases import OURS
from benchmarks.speed.data import Synthetic
from benchmarks.speed.report import environment, section, summary
from benchmarks.speed.results import Entry, Result
from benchmarks.speed.targets import Speedup
from svmqp import Blank, Ordinal, SoftMargin, Variant, solve
from svmqp.kernels import RBF, Kernel, Linear
from svmqp.study import exact_path, gradients, leave_one_out
from svmqp.variants import universum

GRID = np.geomspace(0.01, 100, 100)
SAMPLED_FITS, SCORED_POINTS, WARM_UP_ROWS = 20, 500, 300
TARGETS = {
    "exact path": Speedup("SVC", mean=2.0),
    "leave-one-out": Speedup("SVC", mean=100.0),
    "gradients": Speedup("one solve", mean=0.5, worst=0.5),
}
DATA: dict[str, Callable[[int], Any]] = {
    "moons": lambda rows: make_moons(rows, noise=0.3, random_state=0),
    "a bent surface, 10 features": lambda rows: Synthetic(rows, 10, bend=1.0).load(Path()),
    "clusters, 20 features": lambda rows: make_classification(
        rows, 20, n_informative=10, flip_y=0.05, random_state=0
    ),
}


def bounded_covariance(X: Any, y: Any, t: Any, kernel: Kernel) -> Variant:
    def change(p: Any, group: Any, most: Any) -> Any:
        return p.extend([cp.abs((group - group.mean()) @ p.scores) / len(group) <= most])

    svm, most = SoftMargin(X, y, kernel=kernel), cp.Parameter(value=0.01)
    return Variant(svm, change, {"most": most}, {"group": 1.0 * (X[:, 0] > 0)})


def bounded_scores(X: Any, y: Any, t: Any, kernel: Kernel) -> Variant:
    def change(p: Any, most: Any) -> Any:
        return p.extend([cp.abs(p.scores) <= most])

    return Variant(SoftMargin(X, y, kernel=kernel), change, {"most": cp.Parameter(value=2.0)})


def quantile(X: Any, y: Any, t: Any, kernel: Kernel) -> Variant:
    def change(p: Any, C: float, tau: Any) -> Any:
        r = p.y - p.scores
        return p.extend(cost=C * (p.weights @ cp.maximum(tau * r, (tau - 1) * r)))

    params = {"C": 1.0, "tau": cp.Parameter(value=0.8123)}
    return Variant(Blank(X, t, kernel=kernel), change, params)


def between_classes(X: Any, y: Any, t: Any, kernel: Kernel) -> Variant:
    count = min(np.bincount(y).min(), len(y) // 10)
    U = (X[y == 0][:count] + X[y == 1][:count]) / 2
    return universum(SoftMargin(X, y, kernel=kernel), U, cost=0.5, epsilon=0.1)


def ordinal(X: Any, y: Any, t: Any, kernel: Kernel) -> Ordinal:
    return Ordinal(X, np.digitize(t, [-1, 0, 1]), kernel=kernel)


VARIANTS = {
    "a bound on a covariance": bounded_covariance,
    "a bound on every score": bounded_scores,
    "quantile, from Blank": quantile,
    "universum": between_classes,
    "ordinal": ordinal,
}


def timed(team: str, work: Callable[[], Any], repeats: int, factor: float = 1.0) -> Entry:
    entry = Entry(team, team)
    for _ in range(repeats):
        started = time.perf_counter()
        answer = work()
        entry.times.append(factor * (time.perf_counter() - started))
    entry.gap = getattr(answer, "gap", None)
    return entry


def measured(name: str, rows: int, repeats: int) -> list[Result]:
    """A result for each of `TARGETS`."""
    X, y = DATA[name](rows + SCORED_POINTS)
    (X, Z), y, gamma = np.split(scale(X), [rows]), y[:rows], 1 / X.shape[1]

    def svm() -> SoftMargin:
        return SoftMargin(X, y, kernel=RBF(gamma))

    def grid() -> None:
        for C in GRID:
            SVC(C=C, gamma=gamma).fit(X, y)

    def refits() -> None:
        for row in range(SAMPLED_FITS):
            SVC(gamma=gamma).fit(np.delete(X, row, 0), np.delete(y, row)).decision_function(
                X[[row]]
            )

    path = timed(OURS, lambda: exact_path(svm(), *GRID[[0, -1]]), repeats)
    left_out = timed(OURS, lambda: leave_one_out(svm()), repeats)
    return [
        Result(name, [path, timed("SVC", grid, 1)]),
        Result(name, [left_out, timed("SVC", refits, 1, rows / SAMPLED_FITS)]),
        differentiated(name, svm, Z, repeats),
    ]


def differentiated(name: str, problem: Callable[[], Any], Z: Any, repeats: int) -> Result:
    def every_gradient() -> Any:
        assert len(gradients(solution, Z).sample_weight) == len(solution.alpha)
        return solution

    solution = solve(problem())
    ours = timed(OURS, every_gradient, 3 * repeats)
    return Result(name, [ours, timed("one solve", lambda: solve(problem()), 3 * repeats)])


def of_variants(rows: int, repeats: int) -> list[Result]:
    X, y = make_classification(
        rows + SCORED_POINTS, 10, n_informative=6, flip_y=0.05, random_state=1
    )
    (X, Z), y = np.split(scale(X), [rows]), y[:rows]
    t = X[:, 0] + np.sin(2 * X[:, 1]) + np.random.default_rng(0).normal(0, 0.3, rows)
    return [
        differentiated(f"{name}, {kernel!r}", partial(variant, X, y, t, kernel), Z, repeats)
        for name, variant in VARIANTS.items()
        for kernel in (RBF(0.1), Linear())
    ]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args(arguments)
    measured(list(DATA)[-1], min(given.rows, WARM_UP_ROWS), 1)
    of_variants(min(given.rows, WARM_UP_ROWS), 1)
    results = [measured(name, given.rows, given.repeats) for name in DATA]
    groups = dict(zip(TARGETS, map(list, zip(*results, strict=True)), strict=True))
    groups["gradients"] += of_variants(given.rows, given.repeats)
    print(*(f"- {key}: {value}" for key, value in environment().items()), sep="\n")
    outcomes = {}
    for title, group in groups.items():
        print("", section(title, group), sep="\n")
        outcomes[title] = list(TARGETS[title].outcomes(group))
    print("", summary(outcomes), sep="\n")
    return int(any(each.verdict == "short" for group in outcomes.values() for each in group))


if __name__ == "__main__":
    sys.exit(main())
