"""The entry points: verify arrays, an answer file, or a trained model."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from svmqp.arrays import Indices
from svmqp.errors import InputError, SvmqpError
from svmqp.inputs import as_matrix, as_weights
from svmqp.model import Model, load
from svmqp.model.archive import is_model_file
from svmqp.model.exchange.importing import parsed_model
from svmqp.model.exchange.liblinear import LiblinearModel
from svmqp.model.exchange.libsvm import LibsvmModel
from svmqp.svms import Noun, Problem, SoftMargin, check_problem
from svmqp.verification.claim import Claim, as_claim
from svmqp.verification.diagnosis.hypotheses import SUPPORT_FROM_ONE
from svmqp.verification.judging import judge_machines
from svmqp.verification.predictions import with_predictions
from svmqp.verification.readers.answer_file import AnswerFile, read_answer
from svmqp.verification.readers.liblinear import read_liblinear
from svmqp.verification.readers.libsvm import read_libsvm, trained_settings
from svmqp.verification.readers.own import read_model
from svmqp.verification.readers.reading import Reading, StrayRowError, wrong_data
from svmqp.verification.tolerances import VERIFY_TOL, Criteria
from svmqp.verification.verdict import Part, Verdict, combined

# A reading that is a guess is believed only if its error is this many times smaller.
GUESS_CONTRAST = 10


def verify(
    svm: Problem,
    *,
    alpha: Any = None,
    w: Any = None,
    b: Any = None,
    intercept: Any = None,
    variables: Any = None,
    tol: float = VERIFY_TOL,
    kkt_tol: float | None = None,
    precision: str = "float64",
    time_limit: float | None = None,
) -> Verdict:
    """Judge another solver's answer to `svm` against the exact optimum, and say what is wrong.

    Give `alpha`, `w` or both, with `b`, `intercept` (which is −b) or neither. α has an entry for
    each row: unsigned for a classifier, and signed for regression. `tol` limits the relative
    primal and dual errors, and √(10 tol) those in w and b. `precision="float32"` adds what
    rounding the optimum to float32 would cost. If the optimum is not certified, as when
    `time_limit` seconds do not suffice, the verdict is inconclusive. `kkt_tol` passes an answer
    to the right problem whose worst KKT violation is within it, as with LIBSVM's eps.

    With several outputs, α and w have a column for each, and b an entry. A problem that states no
    dual QP, such as a `Variant`, is judged by its own objective and constraints. `variables` holds
    any of its own by name, and the rest take their best values.

    For many classes, each of those is a list with an entry for each of `svm.machines()`.
    """
    check_problem(svm)
    parts = {"alpha": alpha, "w": w, "b": b, "intercept": intercept, "variables": variables}
    count = len(svm.machines())
    lists = {name: _by_machine(x, name, count) for name, x in parts.items() if x is not None}

    def claim_for(machine: int, noun: Noun, rows: Indices) -> Claim:
        return as_claim(noun, **{name: each[machine] for name, each in lists.items()})

    reading = Reading(svm, claim_for, problem_is_known=False)
    return judge_machines(reading, Criteria(tol, precision, time_limit, kkt_tol=kkt_tol))


def _by_machine(values: Any, name: str, count: int) -> list[Any]:
    listed = list(values) if count > 1 and np.iterable(values) else [values]
    if len(listed) != count:
        raise InputError(
            f"This problem has {count} machines, but {name} has a length of {len(listed)}.",
            "Give an entry for each machine, in the order of machines().",
        )
    return listed


def verify_answer(
    problem: Problem,
    answer: AnswerFile | str | PathLike[str] | Mapping[str, Any],
    *,
    tol: float = VERIFY_TOL,
    kkt_tol: float | None = None,
    precision: str | None = None,
    time_limit: float | None = None,
) -> Verdict:
    """Judge an answer in the JSON format: a path, a dict, or what `read_answer` gave.

    `problem` is a noun, or what `describe` gives; the answer decides between one-vs-one
    and one-vs-rest. Without `precision`, an answer that needs the allowance of the precision that
    it declares is inconclusive. Scores or labels on test points that do not follow from the answer
    fail it. `time_limit` is per machine.
    """
    check_problem(problem)
    answer = answer if isinstance(answer, AnswerFile) else read_answer(answer)
    declared = precision or answer.precision or "float64"
    criteria = Criteria(tol, precision or "float64", time_limit, declared, kkt_tol)
    reading = answer.reading(problem)
    try:
        verdict = judge_machines(reading, criteria)
    except StrayRowError:
        if (shifted := _counted_from_one(answer.reading(problem, 1), criteria)) is None:
            raise
        verdict = shifted
    if answer.test is None:
        return verdict
    return with_predictions(verdict, reading.problem, answer, criteria)


def _counted_from_one(reading: Reading, criteria: Criteria) -> Verdict | None:
    """The verdict with each row one earlier, if the answer then makes sense."""
    with suppress(StrayRowError):
        verdict = judge_machines(replace(reading, slips=(SUPPORT_FROM_ONE,)), criteria)
        if not {"unexplained", "equality_violated"} & set(verdict.codes):
            return verdict
    return None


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
    intercept_mode: str | None = None,
    tol: float = VERIFY_TOL,
    kkt_tol: float | None = None,
    precision: str = "float64",
    time_limit: float | None = None,
) -> Verdict:
    """Judge a trained model against its own problem, on the data that it was trained on.

    `model` is a fitted SVM of scikit-learn's, scikit-learn-intelex's or svmqp's, or scikit-learn's
    LogisticRegression or SGDClassifier: alone, or in pipelines, searches, and one-vs-rest,
    one-vs-one or calibrating wrappers. Or it is a LIBSVM or LIBLINEAR model, or its file's path.
    Files hold no `C`, `nu`, `epsilon` or `class_weight`: those that are not given are inferred from
    LIBSVM's α, and LIBLINEAR's need `C`. `intercept_mode` says if LIBLINEAR had -R ("free") or not
    ("penalized"). The rest is as in `verify`, with `time_limit` applying to each machine.

    svmqp's own `Model`, or its file, records its problem, and those five override the record.
    """
    settings = {"C": C, "nu": nu, "epsilon": epsilon, "class_weight": class_weight}
    settings["intercept_mode"] = intercept_mode
    given = {name: value for name, value in settings.items() if value is not None}
    criteria = Criteria(tol, precision, time_limit, kkt_tol=kkt_tol)
    if hasattr(model, "get_params"):
        return _on_estimator(model, X, y, sample_weight, given, criteria)
    ranked = []
    for reading in _readings(model, X, y, sample_weight, given):
        if (verdict := _judged(reading, criteria)).optimal:
            return verdict
        ranked.append((verdict.suboptimality * GUESS_CONTRAST**reading.is_guess, verdict))
    return min(ranked, key=lambda pair: pair[0])[1]


def _readings(
    model: Any, X: Any, y: Any, sample_weight: Any, given: dict[str, Any]
) -> list[Reading]:
    """One, unless the model leaves open which rows it holds, or which problem it solved."""
    if isinstance(model, str | PathLike):
        model = load(model) if is_model_file(model) else parsed_model(model)
    elif hasattr(model, "get_sv_coef"):
        model, given = LibsvmModel.in_memory(model), trained_settings(model, given) | given
    elif hasattr(model, "get_decfun"):
        model = LiblinearModel.in_memory(model)
    if isinstance(model, Model):
        return [read_model(model, X, y, sample_weight, given)]
    if not isinstance(model, LibsvmModel | LiblinearModel):
        raise InputError(
            f"verify_model takes a trained model or a model file's path, not "
            f"{type(model).__name__}.",
            "Give one of those; for arrays use verify.",
        )
    weights = as_weights(sample_weight, (X := as_matrix(X)).shape[0])
    if isinstance(model, LibsvmModel):
        return read_libsvm(model, X, y, weights, given)
    return read_liblinear(model, X, y, weights, given)


def _on_estimator(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    given: dict[str, Any],
    criteria: Criteria,
    outer_doubt: str | None = None,
) -> Verdict:
    # Importing scikit-learn is slow.
    from svmqp.verification.readers.pipelines import innermost
    from svmqp.verification.readers.scikit_learn import read_estimator
    from svmqp.verification.readers.wrappers import members_of

    model, X, own_doubt = innermost(model, X, y)
    doubt, parts = outer_doubt or own_doubt, []
    for name, rows, copy, own_X, own_y, weights in members_of(model, X, y, sample_weight):
        try:
            verdict = _on_estimator(copy, own_X, own_y, weights, given, criteria, doubt)
            parts.append(Part(name, rows, verdict))
        except SvmqpError as error:
            raise error.within(f"For {name}") if name else error from None
    if not parts:
        return _judged(read_estimator(model, X, y, sample_weight, given, doubt), criteria)
    return combined(parts, np.shape(y)[0]) if parts[0].name else parts[0].verdict


def _judged(reading: Reading, criteria: Criteria) -> Verdict:
    verdict = judge_machines(reading, criteria)
    verdict = replace(verdict, unchecked=reading.assumptions + verdict.unchecked)
    if reason := reading.pass_doubt if verdict.optimal else reading.failure_doubt:
        return verdict.doubted(reason)
    if reading.has_improved and any(map(_is_worse_than_nothing, verdict.machine_verdicts)):
        raise wrong_data(
            "on these rows it is worse than the all-zero model that training starts from"
        )
    return verdict


def _is_worse_than_nothing(verdict: Verdict) -> bool:
    """Whether, for no known reason, α = 0 has a better dual, or w = 0 a better primal."""
    if set(verdict.codes) not in ({"not_converged"}, {"unexplained"}) or verdict.answer is None:
        return False
    if verdict.dual_error is not None:
        return verdict.dual_error > 1 + VERIFY_TOL
    svm = verdict.answer.svm
    # At f = 0 the hinge and its square are both 1.
    start = float(svm.costs.sum()) if isinstance(svm, SoftMargin) else math.inf
    return verdict.answer.objective > start * (1 + VERIFY_TOL)
