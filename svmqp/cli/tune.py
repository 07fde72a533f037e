"""`svmqp tune`."""

from collections.abc import Iterable
from typing import Annotated, Any

import svmqp
from svmqp.cli import options
from svmqp.cli.options import DataOptions, SolveOptions, SvmOptions, option
from svmqp.cli.status import Status

USUAL_C = [0.01, 0.1, 1.0, 10.0, 100.0]
USUAL_NU = [0.1, 0.3, 0.5]
# As multiples of "scale".
USUAL_GAMMA = [0.1, 1.0, 10.0]


def tune(
    path: options.Data,
    *,
    folds: Annotated[int, option("--folds --cv", "COUNT", "5 by default.")] = 5,
    shuffle: Annotated[
        int | None, option("--shuffle", "SEED", "Shuffles the rows before they are split; 0.")
    ] = None,
    in_order: Annotated[
        bool, option("--no-shuffle", None, "Split the rows in the file's order.")
    ] = False,
    scoring: Annotated[
        str | None,
        option("--scoring", "NAME", "A scikit-learn scorer; by default the SVM's own score."),
    ] = None,
    output: options.ModelOutput = None,
    picture: options.Picture = None,
    as_json: options.Json = False,
    svm: SvmOptions,
    data: DataOptions,
    solve: SolveOptions,
) -> int:
    """Cross-validate a grid of settings, and keep the best.

    Options of the SVM and the kernel may list values, with commas, or give a range.
    By default C runs from 0.01 to 100, and γ from a tenth of scale to ten times it.

    \b
    Examples:
      svmqp tune train.csv --kernel linear,rbf --standardize -o model.svmqp
      svmqp tune heart_scale -C 2^-5..2^15:2 --gamma 0.01,0.1 --folds 10
      svmqp tune train.csv --svm nu --nu 0.2,0.4 --scoring balanced_accuracy
    """
    from sklearn.model_selection import KFold, StratifiedKFold

    from svmqp.cli import outputs, settings, terminal, training
    from svmqp.registry import NOUNS
    from svmqp.tuning.folds import pair_folds

    settings.refuse(["shuffle"] * (in_order and shuffle is not None), "with --no-shuffle")
    if folds < 2:
        raise svmqp.InputError(f"--folds must be 2 or more, not {folds}.")
    if not 0 <= (shuffle or 0) < 2**32:
        raise svmqp.InputError(f"--shuffle takes a seed from 0 to 2³² − 1, not {shuffle}.")
    outputs.check_model_output(output, path, data.weights)
    outputs.check_picture(picture, path, data.weights, output)
    grid, keywords = _grid(svm), settings.solve_keywords(solve)
    task, seed = NOUNS[grid[0]["svm"]].task, None if in_order else shuffle or 0
    # One class is trained without labels, but only labels can say which setting is best.
    rows = training.load(path, data, grid, "classification" if task == "novelty" else None)
    problem, y = rows.problem(grid[0]), rows.file.y if task == "novelty" else None
    splitter = KFold if task == "regression" else StratifiedKFold
    cv = splitter(folds, shuffle=not in_order, random_state=seed)
    if task == "ranking":
        folds = len(cv := pair_folds(problem, folds, seed))
    with terminal.contained(solve, problem):
        result = svmqp.tune(problem, cv=cv, scoring=scoring, y=y, **_axes(rows, grid), **keywords)
        best, statuses = result.best_row, [result.best_row.status]
        if output is not None:
            with terminal.progress("Refitting on all the rows"):
                result.best.save(output)
            statuses.append(result.best.status)
    scoring = problem.measure.name if result.scoring == problem.measure.title else result.scoring
    if as_json:
        cells = {"best": best.to_dict(), "rows": [cell.to_dict() for cell in result.rows]}
        terminal.show_json({"scoring": scoring, "folds": folds, **cells, "model": output})
    else:
        terminal.show_table(result.to_table(with_hints=False))
        print()
        chosen = best.describe() + ("" if best.C is None else f", C={best.C}")
        score = f"{scoring} {best.validation_score:.4f} over {folds} folds"
        terminal.show_pairs({"best": chosen, "score": score, "saved": output})
    if picture is not None:
        varied = (_distinct(getattr(c, name) for c in result.rows)[1:] for name in ("C", "kernel"))
        draw = svmqp.plot.score_grid if all(varied) else svmqp.plot.scores
        outputs.save_picture(draw(result), picture)
    terminal.tell("hint", *result.hints)
    training.hint(problem)
    return max(map(Status.of, statuses))


def _grid(svm: SvmOptions) -> list[dict[str, Any]]:
    from svmqp.cli.settings import applies, combinations, listed_values

    lists = listed_values(svm)
    grid = combinations(lists, single=["svm", "multi_class"])
    if any(applies("C", settings) for settings in grid):
        lists.setdefault("C", USUAL_C)
    elif applies("nu", grid[0]):
        lists.setdefault("nu", USUAL_NU)
    # The first is stated on all the rows. A ν too large for a later cell fails that cell alone.
    return sorted(combinations(lists), key=lambda settings: settings.get("nu", 0))


def _axes(rows: Any, grid: list[dict[str, Any]]) -> dict[str, Any]:
    """The grid as `tune` takes it."""
    from svmqp.cli.settings import needs_gamma

    kernels = []
    for each in grid:
        scaled = [x * rows.scale_gamma(each) for x in USUAL_GAMMA if needs_gamma(each)]
        # Three digits, so that the best can be typed again.
        widths = [{"gamma": float(f"{gamma:.3g}")} for gamma in scaled]
        kernels += [rows.kernel(each | width) for width in widths or [{}]]
    stated = [rows.arguments(each) for each in grid]
    names = _distinct(name for each in stated for name in each)
    axes = {name: _distinct(each[name] for each in stated if name in each) for name in names}
    C = axes.pop("C", None)
    params = {name: axis for name, axis in axes.items() if axis != [stated[0].get(name)]}
    return {"C": C, "kernels": _distinct(kernels), "params": params}


def _distinct(items: Iterable[Any]) -> list[Any]:
    """By their printed form and their fields, since mapped kernels and dicts have no hash."""
    fields = ((item, getattr(getattr(item, "kernel", item), "__dict__", None)) for item in items)
    return list({repr(pair): pair[0] for pair in fields}.values())
