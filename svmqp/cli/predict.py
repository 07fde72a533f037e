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
        str | None, option("--label", "COLUMN", "The true labels, if not placed as in training.")
    ] = None,
    scores: Annotated[
        bool, option("--scores", None, "Add f(x), or each class's score, after tabs.")
    ] = False,
    probabilities: Annotated[
        bool, option("--probabilities", None, "Add each class's, from a logistic model.")
    ] = False,
    output: Annotated[
        str | None, option("--output -o", "FILE", "Write here; a .csv or .tsv gets a header.")
    ] = None,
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
      svmqp predict logistic.svmqp new.csv --probabilities -o predicted.csv
    """
    from svmqp.cli import terminal, training
    from svmqp.datafiles import destinations, predictions
    from svmqp.model.datafile import read_for
    from svmqp.model.evaluation import evaluation_of

    model = svmqp.load(model_path)
    file = read_for(model, path, label, options=training.file_options(formats))
    classes = [] if model.classes is None else model.classes.tolist()
    names = [file.spellings.get(each, each) for each in classes]
    if output is not None:
        predictions.check_path(output, names, model_path, path)
    terminal.tell("note", *file.notes)
    # LIBSVM text has no width of its own, whatever the model was trained on.
    model = replace(model, preparation=replace(model.preparation, open_width=True))
    with terminal.progress("Predicting"):
        found = {"predictions": model.predict(file.X)}
        found |= {"scores": model.decision_function(file.X)} if scores else {}
        found |= {"probabilities": _probabilities(model, file.X)} if probabilities else {}
    measures, sentence = {}, ""
    if file.y is not None:
        try:
            scored = evaluation_of(model, found["predictions"], file.y, file.groups)
            measures, sentence = dict(scored.measures), scored.summary
        except svmqp.SvmqpError as fault:  # The predictions stand without it.
            sentence = f"There is no score. {fault.cause}"
    if as_json:
        named = {"classes": model.classes} if scores or probabilities else {}
        text = terminal.json_text(predictions.as_record(found, file) | named | measures) + "\n"
    else:
        text = predictions.as_text(found, file, names, output)
        if any(map(predictions.is_formula, set(found["predictions"].tolist()))):
            terminal.tell("note", "A ' keeps formulas as text; --json leaves labels as they are.")
    if output is None:
        print(text, end="", flush=True)
    else:
        with destinations.replacing(output) as stream:
            stream.write(text.encode())
    if sentence:
        print(sentence, file=sys.stderr)
    return Status.SUCCESS


def _probabilities(model: Any, X: Any) -> Any:
    try:
        return model.predict_proba(X)
    except svmqp.InputError as error:  # Its remedy is an option of another command.
        if model.imported:
            raise
        remedy = "Train a classifier with svmqp fit --loss logistic, or give --scores."
        raise svmqp.InputError(error.cause, remedy) from None
