"""One case, given to svmqp, and what the judge makes of the answer."""

import math
import time
import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numba.core.event import install_recorder

import svmqp
from benchmarks.stress.arithmetic import Number
from benchmarks.stress.judge import refusal, verdict
from benchmarks.stress.posing import Case
from svmqp.kernels.monomials import Monomials

SOLVED = ("optimal", "refused")
#: "residuals" is a backend's answer, where the engine left a variant uncertified.
SOUND = (*SOLVED, "residuals", "warned")
# A solve that needs longer counts as uncertified.
TIME_LIMIT = 30


class Outcome(NamedTuple):
    seed: int
    kind: str
    family: str
    #: One of `SOUND`, or the name of a fault.
    outcome: str
    gap: float
    seconds: float
    routes: frozenset[str]
    stopped: str

    def __str__(self) -> str:
        ending = f"{self.stopped}, true gap {self.gap:.1e}; " * bool(self.stopped)
        return f"seed {self.seed}: {self.outcome} ({ending}{self.kind}, {self.family})"


def timed(case: Case) -> tuple[Any, float, list[type]]:
    """The result or the error, its CPU time and its warnings. Loading machine code is not timed."""
    while True:
        problem, started = case.problem.replace(), time.process_time()
        with (
            warnings.catch_warnings(record=True) as caught,
            install_recorder("numba:compiler_lock") as loads,
        ):
            warnings.simplefilter("always")
            try:
                result: Any = svmqp.solve(problem, time_limit=TIME_LIMIT)
            except Exception as error:
                result = error
        if not loads.buffer:
            return result, time.process_time() - started, [each.category for each in caught]


def judged(seed: int, case: Case, number: Number) -> Outcome:
    result, seconds, warned = timed(case)
    names = seed, case.kind, case.family
    if isinstance(result, Exception):
        outcome = refusal(case.svm, case.change, result, number)
        return Outcome(*names, outcome, math.nan, seconds, frozenset(), "")
    solutions, svm = result.solutions, case.svm
    if isinstance(result.problem.kernel, Monomials):  # The answer is a weight for each.
        svm = svm.replace(kernel=result.problem.kernel)
    verdicts = [
        (*verdict(machine, case.change, solution, number), solution.trace.stopped)
        for machine, solution in zip(_machines(svm), solutions, strict=True)
    ]
    outcome, gap, stopped = max(verdicts, key=lambda each: [*SOUND, each[0]].index(each[0]))
    if warned != [svmqp.NotOptimalWarning] * (result.status != "optimal"):
        outcome = "wrong warnings"
    routes = frozenset(method for each in solutions for method in each.trace.route)
    return Outcome(*names, outcome, gap, seconds, routes, stopped)


def _machines(svm: Any) -> list[Any]:
    """The two-class problems of a many-class one, stated again from its labels."""
    if not isinstance(svm, svmqp.ManyClasses):
        return [svm]
    classes, kernel, machines = np.unique(svm.y), svm.gram.kernel, []
    sides = [(np.isin(svm.y, [i, j]), j) for i in classes for j in classes if i < j]
    for kept, positive in sides if svm.multi_class == "ovo" else [(svm.y >= 0, j) for j in classes]:
        rows = np.flatnonzero(kept)
        X = svm.X[rows][:, rows] if kernel.is_pairwise else svm.X[rows]
        shared = {"kernel": kernel, "sample_weight": svm.sample_weight[rows], **svm.settings}
        machines.append(svmqp.SoftMargin(X, svm.y[rows] == positive, **shared))
    return machines


def print_shares(outcomes: list[Outcome]) -> None:
    for title, field in (("Problem", "kind"), ("Kernel", "family")):
        print(f"\n| {title} | Problems | Optimal | Rightly refused | Uncertified |")
        print("|---|--:|--:|--:|--:|")
        for name in sorted({getattr(each, field) for each in outcomes}):
            counts = Counter(each.outcome for each in outcomes if getattr(each, field) == name)
            total, optimal, refused = counts.total(), counts["optimal"], counts["refused"]
            print(f"| {name} | {total:,} | {optimal:,} | {refused} | {total - optimal - refused} |")
    print("\n| Route | Problems |\n|---|--:|")
    for route, count in Counter(name for each in outcomes for name in each.routes).most_common():
        print(f"| {route} | {count:,} |")
