"""Any contender's true gap, by svmqp's certificate on that contender's own numbers."""

from dataclasses import replace
from typing import Any

import numpy as np

import svmqp
from benchmarks.speed.cases import Machine
from benchmarks.speed.data import Data
from svmqp.certificate import DEFAULT_TOL, certify
from svmqp.multiclass import Fit
from svmqp.results import Solution
from svmqp.svms import SVM
from svmqp.verification import Verdict
from svmqp.verification.claim import Claim, as_candidate, claimed_scores, qp_of
from svmqp.verification.readers.scikit_learn import read_estimator


def true_gap(answer: Any, machine: Machine, data: Data) -> float | None:
    """The largest, where there are several machines. None for a script, which returns no model."""
    match getattr(answer, "fit_", answer):
        case Solution(gap=gap) | Fit(gap=gap) | {"gap": gap}:
            return float(gap)
        case (Solution() as best, search):
            return float(np.max([best.gap, *(cell.gap for cell in search.rows)]))
        case Verdict(optimal=True, reference=Solution(gap=gap)):
            return gap
        case Verdict():
            raise RuntimeError("the right answer was not accepted")
        case Claim():
            return _claim_gap(machine.noun(data), answer)
        case str():
            return None
    trained = read_estimator(getattr(answer, "best_estimator_", answer), data.X, data.y, None, {})
    machines = ((m, m.svm.base) for m in trained.problem.machines())
    return max(_claim_gap(svm, trained.claim_for(m.number, svm, m.rows)) for m, svm in machines)


def _claim_gap(svm: SVM, claim: Claim) -> float:
    point, scores = as_candidate(svm, claim, claimed_scores(svm, claim))
    if claim.alpha is None:  # LinearSVC keeps no α, so the optimum's gives the lower bound.
        point = replace(point, beta=svm.encode(svmqp.solve(svm).answer).beta)
    return certify(qp_of(svm), point, DEFAULT_TOL, scores).certificate.gap
