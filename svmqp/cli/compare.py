"""`svmqp compare`."""

from typing import Annotated

import svmqp
from svmqp.cli.options import (
    DATA_HELP,
    DataOptions,
    FormatOptions,
    Json,
    Picture,
    SvmOptions,
    Values,
    argument,
    option,
)
from svmqp.cli.status import Status


def compare(
    path: Annotated[str | None, argument("[DATA]", DATA_HELP)] = None,
    *,
    solver: Annotated[
        Values, option("--solver", "NAMES", "By default engine,osqp,ecos,clarabel.")
    ] = None,
    form: Annotated[Values, option("--form", "NAMES", "primal, dual or both.")] = None,
    test: Annotated[str | None, option("--test", "FILE", "Score each SVM on these rows.")] = None,
    time_limit: Annotated[float, option("--time-limit", "SECONDS", "For each solve; 30.")] = 30.0,
    picture: Picture = None,
    as_json: Json = False,
    svm: SvmOptions,
    data: DataOptions,
    formats: FormatOptions,
) -> int:
    """Solve SVMs on several solvers, and judge each.

    By default: the hard-margin primal, the soft-margin primal and the kernel dual.
    With no DATA, on the standardised breast-cancer set.
    Any option of the SVM or the kernel may list values, with commas.

    \b
    Examples:
      svmqp compare
      svmqp compare train.csv --standardize --test test.csv
      svmqp compare heart_scale --svm soft --gamma 1/13 --solver osqp,scs
      svmqp compare train.csv --loss hinge,logistic -C 0.1,10 --solver auto
    """
    from svmqp.cli import lineup, pictures, terminal

    pictures.check_picture(picture, path, test, data.weights)
    entered, rows = lineup.entered(path, svm, data, formats, form, test)
    comparison = lineup.run(entered, solver, time_limit)
    if as_json:
        terminal.show_json(comparison.to_records())
    else:
        if path is None:
            count, width = rows.X.shape
            print(f"Wisconsin breast cancer: {count} rows, {width} features, standardised\n")
        print(comparison)
    if picture is not None:
        pictures.save(svmqp.plot.comparison(comparison), picture)
    rows.hint()
    solved = any(row.solution is not None for row in comparison)
    return Status.SUCCESS if solved else Status.NOT_OPTIMAL
