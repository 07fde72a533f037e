"""`tune`: cross-validation over a grid."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from svmqp.arrays import Labels
from svmqp.errors import InputError, NotOptimalWarning, warn
from svmqp.inputs import as_labels
from svmqp.parallel import run_tasks, worker_count
from svmqp.phrases import Phrase
from svmqp.recovery.concurrency import threads_for
from svmqp.study.left_out import can_update
from svmqp.svms import Problem, check_problem
from svmqp.svms.measures import R2
from svmqp.tuning.folds import Search, leaves_one_out, run_fold, run_left_out, split
from svmqp.tuning.grid import C_values, Combination, combinations_of
from svmqp.tuning.path import check_options
from svmqp.tuning.progress import with_progress
from svmqp.tuning.report import Cell, Tuning


def tune(
    svm: Problem,
    C: Any = None,
    kernels: Any = None,
    params: Mapping[str, Any] | None = None,
    cv: Any = 5,
    n_jobs: int | None = None,
    *,
    scoring: Any = None,
    groups: Any = None,
    y: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Tuning:
    """Cross-validate every combination of `C`, `kernels` and `params`; each defaults to `svm`'s.

    `svm` is any noun, a `Variant` or a `ManyClasses`. `params` maps a parameter of a variant's
    change, or another argument of the noun such as "nu", to its values. `cv`, `groups`, `scoring`
    and `n_jobs` are as in scikit-learn; the default score is the problem's `measure`. For
    one class, `y` marks known outliers with −1 and the rest with 1. `options` go to `solve`.

    A cell that fails is a row with an `error`, and the others are kept.
    """
    check_problem(svm)
    check_options(options, "tune", "Vary a noun's argument with params=.", but=["start"])
    if C is not None and "C" in svm.params and "C" not in svm.settings:
        C, params = None, {"C": C, **(params or {})}
    values = [svm.setting("C")] if C is None else C_values(svm, C)
    steps = [{} if C is None else {"C": value} for value in values]
    settings = combinations_of(svm, kernels, params, len(values))
    targets = _targets(svm, y)
    folds = split(svm, targets, cv, groups)
    if scoring is None and svm.measure is R2 and any(len(test) == 1 for _, test in folds):
        scoring = "neg_mean_squared_error"  # One row has no variance for R² to explain.
    search = Search(
        [_stated(svm, each) for each in settings],
        targets,
        folds,
        steps,
        _scorer(scoring, svm),
        options,
        None if n_jobs is None and worker_count(None) == 1 else 1,
    )

    # Updates of one optimum give what the engine would, but take none of its options.
    is_updated = leaves_one_out(cv) and not options
    is_updated = is_updated and all(
        isinstance(p, Problem) and can_update(p) for p in search.problems
    )
    run, count = (run_left_out, len(steps)) if is_updated else (run_fold, len(folds))
    tasks = list(product(range(len(settings)), range(count)))
    stated = [problem for problem in search.problems if isinstance(problem, Problem)]
    threads = 1 if callable(scoring) else min((threads_for(p, options) for p in stated), default=1)
    # Grids tend to rise, and so do their cells' times. The long tasks go first, to end together.
    done = with_progress(run_tasks(run, search, tasks[::-1], n_jobs, threads), len(tasks), progress)
    trials = list(done)[::-1]
    cells = []
    for at, setting in enumerate(settings):
        own = trials[at * count : (at + 1) * count]
        by_C = map(tuple, own) if is_updated else zip(*own, strict=True)
        for value, column in zip(values, by_C, strict=True):
            cells.append(Cell(value, setting.kernel, setting.params, column))
    _warn_of_uncertified(cells)
    name = "score" if callable(scoring) else scoring or svm.measure.title
    return Tuning(svm, cells, {"n_jobs": n_jobs, **options}, name)


def _stated(svm: Problem, combination: Combination) -> Problem | Exception:
    try:
        problem = combination.applied(svm)
        if not problem.kernel.is_psd:
            problem.gram  # noqa: B018 (made here, so that all the folds share its PSD test)
    except Exception as error:  # A user's kernel may raise anything; the other cells are kept.
        return error
    return problem


def _targets(svm: Problem, y: Any) -> Labels:
    if svm.task != "novelty":
        if y is not None:
            raise InputError("This SVM has its own y.", "Give y to tune only for one class.")
        own: Labels = svm.y
        return own
    targets = np.ones(svm.n_samples, int) if y is None else as_labels(y, svm.n_samples)
    if not np.isin(targets, (-1, 1)).all():
        raise InputError(
            Phrase("For one class, {y} marks the known outliers."),
            "Give 1 for inliers and −1 for outliers.",
        )
    return targets


def _scorer(scoring: Any, svm: Problem) -> Any:
    if callable(scoring):
        return scoring
    if scoring is None or str(scoring) == svm.measure.name:
        return svm.measure
    if svm.task == "ranking":
        raise InputError(
            Phrase("{scoring} is {name!r}, but a ranking is scored on pairs.", name=scoring),
            "Leave it out.",
            Phrase("Or give a function of an {estimator}, X and the pairs."),
        )
    from sklearn.metrics import get_scorer, get_scorer_names

    if not isinstance(scoring, str) or scoring not in get_scorer_names():
        raise InputError(
            Phrase("{scoring} must be a scorer, not {name!r}.", name=scoring),
            "Give one of scikit-learn's, such as balanced_accuracy.",
            Phrase("Or give a function of an {estimator}, X and y."),
        )
    return get_scorer(scoring)


def _warn_of_uncertified(cells: Sequence[Cell]) -> None:
    if count := sum(cell.status not in ("optimal", "failed") for cell in cells):
        warn(
            f"{count} of {len(cells)} cells have a fold that is not certified. Their scores are "
            "kept; see the status and gap columns.",
            NotOptimalWarning,
        )
