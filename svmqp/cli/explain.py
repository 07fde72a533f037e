"""`svmqp explain`."""

from typing import Annotated, Any

from svmqp.cli.options import DATA_HELP, DataOptions, SvmOptions, argument, given, option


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

    def without_rows(chosen: settings.Settings) -> Any:
        settings.refuse(given(data), "without a data file")
        if training.needs_gamma(chosen) or chosen.get("gamma") == "scale":
            notes.add("With no data to scale it by, γ is shown as 1.")
            chosen = chosen | {"gamma": 1.0}
        kernel, found = settings.built("kernel", chosen), settings.arguments("svm", chosen)
        kernel = settings.built("map", chosen, kernel) if "map" in chosen else kernel
        for name, chooser in (("C", "convention"), ("loss", "loss")):
            found |= {name: settings.built(chooser, chosen)} if chooser in chosen else {}
        return stand_in(NOUNS[chosen["svm"]], kernel, chosen.get("multi_class"), **found)

    grid, notes = settings.combinations(settings.listed_values(svm)), set[str]()
    stated = without_rows if path is None else training.load(path, data, grid).problem
    explanation = explain(*map(stated, grid), with_data=path is not None)
    terminal.tell("note", *notes)
    print(explanation.latex if latex else explanation)
    return 0
