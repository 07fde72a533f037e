"""`svmqp fit`."""

from importlib import import_module
from typing import Any

import svmqp
from svmqp.cli import options
from svmqp.cli.options import DataOptions, SolveOptions, SvmOptions
from svmqp.cli.status import Status


def fit(
    path: options.Data,
    *,
    test: options.Test = None,
    output: options.ModelOutput = None,
    as_json: options.Json = False,
    svm: SvmOptions,
    data: DataOptions,
    solve: SolveOptions,
) -> int:
    """Train an SVM to its certified optimum.

    Exits with 1 if the answer is not certified.

    \b
    Examples:
      svmqp fit heart_scale --kernel rbf -C 1 --gamma 1/13
      svmqp fit train.csv --label species --test test.csv -o model.svmqp
      svmqp fit prices.xlsx --label price --svm regression --epsilon 0.5
      svmqp fit train.csv --solver osqp --form dual --json
    """
    from svmqp.cli import outputs, settings, terminal, training
    from svmqp.model.evaluation import evaluate
    from svmqp.results.records import record_of
    from svmqp.results.summary import summary_of

    chosen, keywords = settings.one_setting(svm), settings.solve_keywords(solve)
    outputs.check_model_output(output, path, test, data.weights)
    rows = training.load(path, data, [chosen])
    problem = rows.problem(chosen)
    held_out = rows.test_rows(test, data, problem, known=False) if test else None
    _load_libraries(problem)
    with terminal.progress("Solving", solve.tol), terminal.contained(solve, problem):
        result = svmqp.solve(problem, **keywords)
    if output is not None:
        result.save(output)
    record = record_of(result) | {"model": output}
    scored = held_out and evaluate(result, *held_out)
    if as_json:
        terminal.show_json(record | ({"test": scored.to_dict()} if scored else {}))
    else:
        terminal.show_pairs(summary_of(record, problem) | {"saved": output})
        if scored:
            print("\nOn the test rows:", scored.to_table().text(), sep="\n")
    training.hint(problem)
    return Status.of(result.status)


def _load_libraries(problem: Any) -> None:
    """What a process does once, at its first solve, is no part of that solve's time."""
    import numba

    from svmqp.cli.terminal import needs_cvxpy
    from svmqp.numerics.threads import serial_blas

    if needs_cvxpy(problem):
        import_module("svmqp.builders.derivations")
    with serial_blas():
        numba.typeof(problem.row_weights)
