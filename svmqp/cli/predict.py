"""`svmqp predict`."""

import sys
from dataclasses import replace
from typing import Annotated, Any

import svmqp
from svmqp.cli.options import Data, FormatOptions, Json, argument, option
from svmqp.cli.status import Status


def predict(
    model_path: Annotated[str, argument("MODEL", "svmqp's, LIBSVM's or LIBLINEAR's.")],
    path: Data,
    *,
    label: Annotated[
        str | None, option("--label", "COLUMN", "The true labels, if not named as in training.")
    ] = None,
    scores: Annotated[
        bool, option("--scores", None, "Add f(x), or each class's score, after tabs.")
    ] = False,
    as_json: Json = False,
    formats: FormatOptions,
) -> int:
    """Print a saved model's label for each row.

    Columns are matched by name, and scaled as in training.
    If DATA has labels, the score goes to standard error.

    \b
    Examples:
      svmqp predict model.svmqp new.csv > labels.txt
      svmqp predict model.svmqp test.libsvm.gz --scores
    """
    from svmqp.cli import terminal, training
    from svmqp.model.datafile import read_for

    model = svmqp.load(model_path)
    file = read_for(model, path, label, options=training.file_options(formats))
    terminal.tell("note", *file.notes)
    # LIBSVM text has no width of its own, whatever the model was trained on.
    model = replace(model, preparation=replace(model.preparation, open_width=True))
    with terminal.progress("Predicting"):
        predicted = model.predict(file.X)
        values = model.decision_function(file.X) if scores else None
    measures, sentence = ({}, "") if file.y is None else _assessed(model, predicted, file)
    if as_json:
        extra = {} if values is None else {"scores": values, "classes": model.classes}
        terminal.show_json({"predictions": predicted, **extra, **measures})
    else:
        lines = [terminal.as_cell(file.spellings.get(item, item)) for item in predicted.tolist()]
        if any(map(terminal.is_formula, set(predicted.tolist()))):
            terminal.tell("note", "A ' keeps formulas as text; --json leaves labels as they are.")
        if values is not None:
            rows = zip(lines, values.reshape(len(lines), -1).tolist(), strict=True)
            lines = ["\t".join([line, *map(repr, row)]) for line, row in rows]
        print("\n".join(lines), flush=True)
    if sentence:
        print(sentence, file=sys.stderr)
    return Status.SUCCESS


def _assessed(model: Any, predicted: Any, file: Any) -> tuple[dict[str, Any], str]:
    """The score, for JSON and in words."""
    y, measure = file.y, model.measure
    if measure.name not in ("accuracy", "r2"):
        try:
            truth = svmqp.pairs_from(y, file.groups) if model.task == "ranking" else y
            score = measure.of(predicted, truth)
        except svmqp.SvmqpError as fault:  # The predictions stand without it.
            return {}, f"There is no score. {fault.cause}"
        name = measure.name.removeprefix("neg_")
        return {name: abs(score)}, f"{name.replace('_', ' ')} {abs(score):.6g}"
    if model.task != "regression":
        right = int((predicted == y).sum())
        return {"accuracy": right / len(y)}, f"accuracy {right / len(y):.4f} ({right} of {len(y)})"
    error = float(((predicted - y) ** 2).mean())
    r2 = 1 - error / y.var() if y.min() < y.max() else None
    explained = "" if r2 is None else f"R² {r2:.4f}, "
    return {"r2": r2, "rmse": error**0.5}, f"{explained}RMS error {error**0.5:.6g}"
