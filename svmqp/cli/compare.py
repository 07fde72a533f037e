"""`svmqp compare`."""

from dataclasses import replace
from typing import Annotated, Any

import svmqp
from svmqp.cli import options
from svmqp.cli.options import DATA_HELP, DataOptions, SvmOptions, Values, argument, given, option
from svmqp.cli.status import Status

# Each has up to seven rows; past this the table is neither quick nor readable.
MOST_SVMS = 100


def compare(
    path: Annotated[str | None, argument("[DATA]", DATA_HELP)] = None,
    *,
    solver: Annotated[
        Values, option("--solver", "NAMES", "By default engine,osqp,ecos,clarabel.")
    ] = None,
    form: Annotated[Values, option("--form", "NAMES", "primal, dual or both.")] = None,
    test: options.Test = None,
    time_limit: Annotated[float, option("--time-limit", "SECONDS", "For each solve; 30.")] = 30.0,
    picture: options.Picture = None,
    as_json: options.Json = False,
    svm: SvmOptions,
    data: DataOptions,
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
    from svmqp.cli import outputs, settings, terminal, training
    from svmqp.cli.spelling import spelt

    outputs.check_picture(picture, path, test, data.weights)
    plans = _plans(svm, [each.lower() for each in settings.split(form)])
    grid = [chosen for chosen, _ in plans.values()]
    if path is None:
        named = [*given(data), *["test"] * (test is not None)]
        settings.refuse((name for name in named if name != "standardize"), "without DATA")
        if not training.takes_features(grid):
            raise svmqp.InputError("That --kernel takes its own kind of file.", "Give DATA.")
    rows = training.load(path, data, grid) if path else _breast_cancer()
    problems = [rows.problem(chosen) for chosen in grid]
    # A machine can be scored only on its own classes.
    is_filtered = len(rows.file.layout["classes"] or ()) > 2
    held_out = rows.test_rows(test, data, problems[0], is_filtered) if test else None
    with terminal.progress("Starting the solvers") as say:
        found = svmqp.compare(
            *problems,
            names=list(plans),
            solvers=settings.split(solver) or None,
            forms={name: forms for name, (_, forms) in plans.items() if forms},
            test=held_out,
            time_limit=time_limit,
            progress=lambda row, done, total: say(f"Solved {done} of {total}"),
        )
    found = svmqp.Comparison(tuple(replace(r, error=r.error and spelt(r.error)) for r in found))
    if as_json:
        terminal.show_json(found.to_records())
    else:
        if path is None:
            count, width = rows.file.X.shape
            print(f"Wisconsin breast cancer: {count} rows, {width} features, standardised\n")
        print(found)
    if picture is not None:
        outputs.save_picture(svmqp.plot.comparison(found), picture)
    training.hint(problems[0])
    return Status.SUCCESS if any(row.solution is not None for row in found) else Status.NOT_OPTIMAL


def _plans(svm: SvmOptions, forms: list[str]) -> dict[str, tuple[dict[str, Any], list[str]]]:
    """Each SVM's settings and forms, by name. C and a kernel alone give three formulations."""
    from svmqp.cli.settings import combinations, listed_values, takes, title
    from svmqp.svms.describing import JOINT

    lists = listed_values(svm)
    first, *others = grid = combinations(lists)
    own = lists.keys() - {"C", "kernel", "map"}
    own -= set() if first.get("multi_class") in JOINT else {"multi_class"}
    if is_usual := not others and all(takes("kernel", first["kernel"], name) for name in own):
        grid = combinations({"svm": ["hard", "soft"], **lists})
    if len(grid) > MOST_SVMS:
        raise svmqp.TooLargeError(f"That is over {MOST_SVMS} SVMs.", "List fewer values.")
    plans = {title(each, lists): (each, forms or ["primal"] * is_usual) for each in grid}
    return plans | ({"kernel dual": (grid[-1], ["dual"])} if is_usual and not forms else {})


def _breast_cancer() -> Any:
    from sklearn.datasets import load_breast_cancer

    from svmqp.cli.training import TrainingFile
    from svmqp.datafiles.dataset import Dataset, layout_of

    X, y = load_breast_cancer(return_X_y=True)
    layout = layout_of("classification", X.shape[1], classes=[0, 1])
    return TrainingFile(Dataset(X, y, layout, "", ()), standardize=True)
