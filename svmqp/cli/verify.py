"""`svmqp verify`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import svmqp
from svmqp.cli import options
from svmqp.cli.options import DataOptions, FormatOptions, SvmOptions, argument, given, option
from svmqp.cli.status import Status

_LIMITS = ("tol", "kkt_tol", "precision", "time_limit")
_SETTINGS = ("C", "nu", "epsilon", "class_weight", "intercept_mode")
# The options that each mode takes. A model file states its own kernel, and an answer its scheme.
_MODES = {
    "model": {*_LIMITS, *vars(DataOptions()), *_SETTINGS},
    "answer": {*_LIMITS, *vars(DataOptions()), *vars(SvmOptions())} - {"multi_class"},
    "write_suite": {"seed", "kernel", "problems"},
    "suite": {"answers", "baseline", "tol", "kkt_tol", "precision"},
}
_suite = partial(option, panel="The suite")


@dataclass(frozen=True)
class VerifyOptions:
    model: Annotated[
        str | None, option("--model", "FILE", "A model of DATA: LIBSVM's, LIBLINEAR's or svmqp's.")
    ] = None
    answer: Annotated[
        str | None, option("--answer", "FILE", "JSON with α or w, and b, for the SVM stated below.")
    ] = None
    tol: Annotated[float | None, option("--tol", "NUMBER", "The error allowed; 1e-6.")] = None
    kkt_tol: Annotated[
        float | None, option("--kkt-tol", "NUMBER", "Pass the right problem, solved this closely.")
    ] = None
    precision: Annotated[
        str | None, option("--precision", "NAME", "float32 allows for that rounding.")
    ] = None
    time_limit: Annotated[float | None, option("--time-limit", "SECONDS", "For each solve.")] = None
    write_suite: Annotated[str | None, _suite("--write-suite", "FOLDER", "Write it here.")] = None
    seed: Annotated[int | None, _suite("--seed", "COUNT", "Draws other data to write; 0.")] = None
    problems: Annotated[
        str | None, _suite("--problems", "NAMES", "To write: two_classes, regression, … or all.")
    ] = None
    suite: Annotated[str | None, _suite("--suite", "FOLDER", "Grade the answers to it.")] = None
    answers: Annotated[str | None, _suite("--answers", "FOLDER", "If not its answers/.")] = None
    baseline: Annotated[
        str | None, _suite("--baseline", "FILE", "Known failures: an earlier --json report.")
    ] = None


def verify(
    path: Annotated[str | None, argument("[DATA]", "The rows that the solver was given.")] = None,
    *,
    own: VerifyOptions,
    picture: options.Picture = None,
    as_json: options.Json = False,
    svm: SvmOptions,
    data: DataOptions,
) -> int:
    """Judge another solver's answer by the exact optimum.

    Exits with 0 if it is optimal, 1 if not, 2 for bad input and 3 if inconclusive.

    \b
    Examples:
      svmqp verify heart_scale --model heart_scale.model -C 1 --kkt-tol 1e-3
      svmqp verify train.csv --answer answer.json -C 10 --gamma 0.5
      svmqp verify --write-suite suite --kernel linear
      svmqp verify --suite suite --precision float32
    """
    from svmqp.cli import outputs, settings, terminal, training

    _check_mode(path, [*given(own), *given(svm), *given(data)])
    settings.refuse(["plot"] * (picture is not None and path is None), "to a suite")
    outputs.check_picture(picture, path, own.model, own.answer, data.weights)
    limits = {name: value for name, value in given(own).items() if name in _LIMITS}
    if own.write_suite is not None:
        return _write(own.write_suite, own, settings.listed_values(svm), as_json)
    result: Any
    if path is None:
        with terminal.progress("Grading"):
            limits |= {} if own.baseline is None else {"baseline": own.baseline}
            result = svmqp.testing.grade_folder(str(own.suite), own.answers, **limits)
    elif own.answer is not None:
        chosen, answer = settings.one_setting(svm), svmqp.verification.read_answer(own.answer)
        rows = training.load(path, data, [chosen])
        # The answer's w has every column, so none may be left out.
        steps = replace(rows.preparation, open_width=False)
        problem = rows.problem(chosen).replace(preparation=steps)
        with terminal.progress("Solving for the reference"):
            result = svmqp.verification.verify_answer(problem, answer, **limits)
    else:
        lists = settings.listed_values(svm)
        model, X, file, classes = _model_and_rows(str(own.model), path, data)
        stated = training.with_class_weights(settings.one_each(lists), classes) | limits
        with terminal.progress("Solving for the reference"):
            result = svmqp.verify_model(model, X, file.y, sample_weight=file.weights, **stated)
    if picture is not None:
        outputs.save_picture(svmqp.plot.violations(result), picture)
    if as_json:
        terminal.show_json(result.to_dict())
    else:
        terminal.show_table(result.to_table())
    return Status.of(result.outcome)


def _check_mode(path: str | None, named: list[str]) -> None:
    from svmqp.cli.settings import either, refuse
    from svmqp.cli.spelling import flag

    if len(modes := [name for name in named if name in _MODES]) != 1:
        raise svmqp.InputError(f"Give exactly one of {either(map(flag, _MODES))}.")
    (mode,) = modes
    refuse((name for name in named if name not in {mode, *_MODES[mode]}), f"with {flag(mode)}")
    if mode in ("model", "answer") and path is None:
        raise svmqp.InputError(f"{flag(mode)} needs DATA, the rows that the solver was given.")
    if mode.endswith("suite") and path is not None:
        raise svmqp.InputError(f"{flag(mode)} has its own data.", "Leave DATA out.")


def _model_and_rows(model_path: str, path: str, data: DataOptions) -> tuple[Any, Any, Any, Any]:
    """The model, X as it takes it, the data file, and the classes."""
    from svmqp.cli import settings, terminal, training
    from svmqp.model.archive import is_model_file
    from svmqp.model.datafile import FILE_TASKS, read_for
    from svmqp.model.exchange.importing import parsed_model

    if is_model_file(model_path):
        repeated = given(data).keys() - {"label", "weights", *vars(FormatOptions())}
        settings.refuse(repeated, "to svmqp's own model, which records how its rows were prepared")
        model = svmqp.load(model_path)
        file = read_for(model, path, data.label, options=training.file_options(data))
        terminal.tell("note", *file.notes)
        file = training.weighted(file, path, data.weights)
        if model.task == "ranking" and file.y is not None:
            pairs, weights = svmqp.pairs_from(file.y, file.groups), file.weights
            file = replace(
                file, y=pairs, weights=weights if weights is None else weights[pairs].prod(1)
            )
        return model, file.X, file, None if model.classes is None else model.classes.tolist()
    task = FILE_TASKS[parsed_model(model_path).task]
    rows = training.load(path, data, grid := settings.combinations({}), task)
    return model_path, rows.points(grid[0]), rows.file, rows.file.layout["classes"]


def _write(folder: str, own: VerifyOptions, lists: dict[str, Any], as_json: bool) -> Status:
    from svmqp.cli import terminal

    chosen = {"kernels": lists["kernel"]} if lists else {}
    chosen |= {} if own.problems is None else {"problems": own.problems.split(",")}
    names = [each.name for each in svmqp.testing.write_suite(folder, seed=own.seed or 0, **chosen)]
    if as_json:
        terminal.show_json({"folder": folder, "instances": names})
    else:
        wrote = f"{len(names)} problems to {folder}; its suite.json lists them"
        advice = "put each answer in its answers/NAME.json, and run svmqp verify --suite"
        terminal.show_pairs({"wrote": wrote, "next": advice})
    return Status.SUCCESS
