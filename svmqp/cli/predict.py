"""`svmqp predict`."""

import sys
from typing import Annotated

from svmqp.cli.options import Data, FormatOptions, Json, argument, option
from svmqp.cli.status import Status


def predict(
    model_path: Annotated[str, argument("MODEL", "A file from fit -o, tune -o or save().")],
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
    from svmqp.cli import saved, terminal, widening
    from svmqp.model import load

    model = load(model_path)
    file = saved.read_for(model, path, label, formats)
    model, X = widening.matched(model, file.X)
    with terminal.progress("Predicting"):
        predicted = model.predict(X)
        values = model.decision_function(X) if scores else None
    measures, sentence = saved.assessed(model, predicted, file.y)
    if as_json:
        extra = {} if values is None else {"scores": values, "classes": model.classes}
        terminal.show_json({"predictions": predicted, **extra, **measures})
    else:
        spelt = model.metadata.get("spellings", {})
        lines = [terminal.as_cell(spelt.get(item, item)) for item in predicted.tolist()]
        if any(map(terminal.is_formula, set(predicted.tolist()))):
            terminal.tell(
                "note", "A ' keeps formulas as text; --json gives the labels as they are."
            )
        if values is not None:
            rows = zip(lines, values.reshape(len(lines), -1).tolist(), strict=True)
            lines = ["\t".join([line, *map(repr, row)]) for line, row in rows]
        print("\n".join(lines), flush=True)
    if sentence:
        print(sentence, file=sys.stderr)
    return Status.SUCCESS
