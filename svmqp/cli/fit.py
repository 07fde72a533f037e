"""`svmqp fit`."""

from importlib import import_module
from typing import Any

import svmqp
from svmqp.cli import options
from svmqp.cli.options import DataOptions, SolveOptions, SvmOptions
from svmqp.cli.status import Status

MOST_SHOWN = 12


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
        terminal.show_pairs(_summary(record, problem, rows.file.spellings))
        if scored:
            print("\nOn the test rows:", scored.to_table().text(), sep="\n")
    training.hint(problem)
    return Status.of(result.status)


def _load_libraries(problem: Any) -> None:
    """What a process does once, at its first solve, is no part of that solve's time."""
    import numba

    from svmqp.comparison.plan import local_form
    from svmqp.numerics.threads import serial_blas

    if not local_form(problem.machines()[0].svm):
        import_module("svmqp.builders.derivations")
    with serial_blas():
        numba.typeof(problem.row_weights)


def _summary(record: dict[str, Any], problem: Any, spellings: Any) -> dict[str, str]:
    status, width = record["status"], record["n_features"]
    features = "" if width is None else f", {width:,} feature{'s' * (width > 1)}"
    lines = {"data": f"{problem.n_samples:,} rows{features}"}
    lines["data"] += ", standardised" * record["standardized"]
    if "n_pairs" in record:
        lines["data"] += f", {record['n_pairs']:,} pairs"
    if problem.classes is not None:
        names = [spellings.get(label, str(label)) for label in problem.classes.tolist()]
        pair = f"{names[0]} (negative), {names[1]} (positive)"
        lines["classes"] = (
            pair if len(names) == 2 and not problem.outputs else f"{len(names):,}: {_some(names)}"
        )
    status = status if status == "optimal" else f"NOT CERTIFIED ({status})"
    lines |= {"SVM": repr(problem), "status": f"{status}, gap {record['gap']:.1e}"}
    lines["objective"], route = f"{record['objective']:.10g}", ""
    if "convention" in record:
        stated = "{convention} = {stated_objective:.10g}, which is C = {equivalent_C:.6g}"
        lines["as stated"] = stated.format(**record)
    if "machines" in record:
        lines["objective"] += f", summed over {len(record['machines']):,} machines"
    else:
        (low, high), route = record["b_interval"], ", {solver} on the {form}".format(**record)
        lines["b"] = _numbers(record["b"], 10)
        if not problem.outputs and low < high:
            lines["b"] += f", or any in [{low:.6g}, {high:.6g}]"
        for name in record.keys() & {"thresholds", "squared_radius"}:
            lines[name.replace("_", " ")] = _numbers(record[name], 6)
        lines["margin"] = f"{record['margin']:.6g}"
        if record["w"] is not None and not problem.outputs:
            lines["w"] = _numbers(record["w"], 6)
    lines["support vectors"] = f"{record['n_support']:,} of {problem.n_samples:,}"
    return lines | {"time": f"{record['seconds']:.3g} s{route}", "saved": record["model"]}


def _numbers(values: Any, digits: int) -> str:
    shown = values[: MOST_SHOWN + 1] if getattr(values, "ndim", 0) else [values]
    return _some([f"{value:.{digits}g}" for value in shown])


def _some(items: list[str]) -> str:
    return ", ".join(items[:MOST_SHOWN]) + ", …" * (len(items) > MOST_SHOWN)
