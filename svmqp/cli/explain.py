"""`svmqp explain`."""

from typing import Annotated, Any

from svmqp.cli.options import DATA_HELP, DataOptions, SvmOptions, argument, given, option
from svmqp.cli.status import Status


def explain(
    path: Annotated[str | None, argument("[DATA]", DATA_HELP)] = None,
    *,
    latex: Annotated[bool, option("--latex", None, "Print LaTeX, for a document's body.")] = False,
    svm: SvmOptions,
    data: DataOptions,
) -> int:
    """Print an SVM's primal, dual and KKT conditions. Listed values stand side by side.

    \b
    Examples:
      svmqp explain --svm soft,nu
      svmqp explain train.csv --kernel rbf --loss squared-hinge --latex
    """
    from svmqp.cli import settings, terminal, training
    from svmqp.explanation import explain, stand_in
    from svmqp.registry import NOUNS

    def unit_gamma() -> float:
        notes.add("With no data to scale it by, γ is shown as 1.")
        return 1.0

    def without_rows(chosen: settings.Settings) -> Any:
        settings.refuse(given(data), "without a data file")
        kernel, found = settings.kernel_of(chosen, unit_gamma), settings.noun_arguments(chosen)
        return stand_in(NOUNS[chosen["svm"]], kernel, found.pop("multi_class", None), **found)

    grid, notes = settings.combinations(settings.listed_values(svm)), set[str]()
    stated = without_rows if path is None else training.load(path, data, grid).problem
    explanation = explain(*map(stated, grid), with_data=path is not None)
    terminal.tell("note", *notes)
    print(explanation.latex if latex else explanation)
    return Status.SUCCESS
