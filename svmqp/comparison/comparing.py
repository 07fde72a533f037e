"""`compare`: run each trial alone, the engine's here and the backends' in a worker."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from svmqp.comparison.plan import Entry, entries
from svmqp.comparison.report import Comparison
from svmqp.comparison.row import Row, failed_row, solved_row
from svmqp.comparison.trial import Trial
from svmqp.comparison.worker import Worker, explained
from svmqp.inputs import as_number
from svmqp.solving import AUTO, ENGINE
from svmqp.svms import Problem

# Seconds for each row: long enough for any backend on a few thousand rows.
DEFAULT_TIME_LIMIT = 30.0


def compare(
    *svms: Problem,
    names: Sequence[str] | None = None,
    solvers: Sequence[str] | None = None,
    forms: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    test: Any = None,
    time_limit: float | None = DEFAULT_TIME_LIMIT,
    progress: Callable[[Row, int, int], None] | None = None,
) -> Comparison:
    """Solve each SVM in each form on each solver. A solve that fails is a row that says why.

    By default the solvers are the engine, OSQP, ECOS and Clarabel, and the forms are both, as far
    as each is installed and can take the SVM. `test` is (X, y) to score on, or (X, pairs). `forms`
    and `test` may also be dicts by name. `time_limit` is in seconds for each row, or None.
    `progress(row, done, total)` is called as each row is finished. Many classes are compared
    machine by machine.
    """
    if time_limit is not None:
        time_limit = as_number(time_limit, "time_limit", above=0)
    asked = entries(svms, names, solvers, forms, test, time_limit)
    rows: list[Row] = []
    with Worker("svmqp.comparison", "svmqp.builders") as worker:
        if remote := any(entry.needs_worker for entry in asked):
            worker.start()
        # The engine compiles while the worker imports. Nothing is timed until both are done.
        for entry in asked:
            if entry.local_trial and {AUTO, ENGINE} & set(entry.solvers or [AUTO]):
                entry.local_trial.warm_up()
        if remote:
            worker.wait()
        plans = [entry.trials(worker) for entry in asked]
        for entry, trials in zip(asked, plans, strict=True):
            for row in _rows(entry, trials, worker):
                rows.append(row)
                if progress is not None:
                    progress(row, len(rows), sum(map(len, plans)))
    return Comparison(tuple(rows))


def _rows(entry: Entry, trials: Sequence[Trial], worker: Worker) -> Iterator[Row]:
    svm, optimum = entry.svm, None
    for trial in trials:
        try:
            is_local = trial is entry.local_trial
            solution = (trial.run() if is_local else worker.call(trial.run_remotely)).on(svm)
            # Residuals show no exact optimum, and under ‖w‖₁ many w may be optimal.
            is_exact = solution.status == "optimal" and solution.certificate.kind != "residuals"
            if is_exact and svm.setting("penalty") != "l1":
                optimum = optimum or solution
            row = solved_row(entry.name, trial, solution, optimum, entry.test)
        except Exception as error:  # A user's kernel or change may raise anything.
            row = failed_row(entry.name, trial, explained(error))
        yield row
