"""`verify_model`: judge a trained model against the problem that it was trained on."""

import math
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from svmqp.errors import InputError
from svmqp.svms import SoftMargin
from svmqp.verification.judging import judge
from svmqp.verification.machines import judge_machines, machine_verdicts
from svmqp.verification.saved import read_saved
from svmqp.verification.tolerances import VERIFY_TOL
from svmqp.verification.trained import Trained, foreign
from svmqp.verification.verdict import Verdict


def verify_model(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    C: float | None = None,
    nu: float | None = None,
    epsilon: float | None = None,
    class_weight: Any = None,
    tol: float = VERIFY_TOL,
    precision: str = "float64",
    time_limit: float | None = None,
) -> Verdict:
    """Judge a trained model against its own problem, on the data that it was trained on.

    `model` is a fitted SVC, NuSVC, LinearSVC, SVR, NuSVR or OneClassSVM from scikit-learn,
    scikit-learn-intelex or svmqp, alone or in a pipeline or a search; or the path of a LIBSVM or
    LIBLINEAR model file. Files hold no `C`, `nu`, `epsilon` or `class_weight`: those that are not
    given are inferred from LIBSVM's α, and LIBLINEAR's need `C`. The rest is as in `verify`, with
    `time_limit` applying to each machine.
    """
    settings = {"C": C, "nu": nu, "epsilon": epsilon, "class_weight": class_weight}
    given = {name: value for name, value in settings.items() if value is not None}
    trained = _read(model, X, y, sample_weight, given)
    judging = partial(
        judge,
        tol=tol,
        precision=precision,
        time_limit=time_limit,
        problem_is_known=trained.is_complete,
    )
    verdict = judge_machines(trained.problem, trained.claim_for, judging)
    if trained.has_improved and any(map(_is_worse_than_nothing, machine_verdicts(verdict))):
        raise foreign("on these rows it is worse than the all-zero model that training starts from")
    verdict = replace(verdict, unchecked=trained.assumptions + verdict.unchecked)
    if trained.doubt is None or verdict.optimal:
        return verdict
    unchecked = (trained.doubt, *verdict.unchecked)
    return replace(verdict, outcome="inconclusive", findings=(), unchecked=unchecked)


def _read(model: Any, X: Any, y: Any, sample_weight: Any, given: dict[str, Any]) -> Trained:
    if isinstance(model, str | PathLike):
        return read_saved(model, X, y, sample_weight, given)
    if not hasattr(model, "get_params"):
        raise InputError(
            f"verify_model takes a fitted estimator or a model file's path, not "
            f"{type(model).__name__}. Save a LIBSVM or LIBLINEAR model first; "
            "for arrays use verify."
        )
    if given:
        raise InputError(
            f"A fitted estimator knows its own {next(iter(given))}. Leave it out, or state the "
            "other problem and call verify."
        )
    from svmqp.verification.fitted import read_estimator  # It imports scikit-learn, which is slow.

    return read_estimator(model, X, y, sample_weight)


def _is_worse_than_nothing(verdict: Verdict) -> bool:
    """Whether, for no known reason, α = 0 has a better dual, or w = 0 a better primal."""
    if verdict.codes != ("not_converged",) or verdict.answer is None:
        return False
    if verdict.dual_error is not None:
        return verdict.dual_error > 1 + VERIFY_TOL
    svm = verdict.answer.svm
    # At f = 0 the hinge and its square are both 1.
    start = float(svm.costs.sum()) if isinstance(svm, SoftMargin) else math.inf
    return verdict.answer.objective > start * (1 + VERIFY_TOL)
