"""The exact path, leave-one-out and gradients, against the plain way to get each.

    python -m benchmarks.study [--rows 2000] [--repeats 3]

The path from C = 0.01 to 100 is timed against `SVC` on a grid of 100 values. Leave-one-out is timed
against a fit of `SVC` for each row, estimated from a sample of those fits. The gradients of 500
scores are timed against one solve. Compiling is not timed. It exits with 1 if a target is missed.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_classification, make_moons
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from benchmarks.speed.cases import OURS
from benchmarks.speed.data import Synthetic
from benchmarks.speed.report import environment, section, summary
from benchmarks.speed.results import Entry, Result
from benchmarks.speed.targets import Speedup
from svmqp import SoftMargin, solve
from svmqp.kernels import RBF
from svmqp.study import exact_path, gradients, leave_one_out

GRID = np.geomspace(0.01, 100, 100)
SAMPLED_FITS, SCORED_POINTS, WARM_UP_ROWS = 20, 500, 300
TARGETS = {
    "exact path": Speedup("SVC", mean=2.0),
    "leave-one-out": Speedup("SVC", mean=100.0),
    "gradients": Speedup("one solve", mean=0.5),
}
DATA: dict[str, Callable[[int], Any]] = {
    "moons": lambda rows: make_moons(rows, noise=0.3, random_state=0),
    "a bent surface, 10 features": lambda rows: Synthetic(rows, 10, bend=1.0).load(Path()),
    "clusters, 20 features": lambda rows: make_classification(
        rows, 20, n_informative=10, flip_y=0.05, random_state=0
    ),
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

    def differentiated() -> Any:
        assert len(gradients(solution, Z).sample_weight) == rows
        return solution

    solution = solve(svm())
    pairs = [
        [timed(OURS, lambda: exact_path(svm(), *GRID[[0, -1]]), repeats), timed("SVC", grid, 1)],
        [
            timed(OURS, lambda: leave_one_out(svm()), repeats),
            timed("SVC", refits, 1, rows / SAMPLED_FITS),
        ],
        [
            timed(OURS, differentiated, 3 * repeats),
            timed("one solve", lambda: solve(svm()), 3 * repeats),
        ],
    ]
    return [Result(name, pair) for pair in pairs]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args(arguments)
    measured(list(DATA)[-1], min(given.rows, WARM_UP_ROWS), 1)
    results = [measured(name, given.rows, given.repeats) for name in DATA]
    print(*(f"- {key}: {value}" for key, value in environment().items()), sep="\n")
    outcomes = {}
    for (title, target), group in zip(TARGETS.items(), zip(*results, strict=True), strict=True):
        print("", section(title, group), sep="\n")
        outcomes[title] = list(target.outcomes(group))
    print("", summary(outcomes), sep="\n")
    return int(any(each.verdict == "short" for group in outcomes.values() for each in group))


if __name__ == "__main__":
    sys.exit(main())
