"""A result's record as the lines that `svmqp fit` prints."""

from typing import Any

MOST_SHOWN = 12


def summary_of(record: dict[str, Any], problem: Any) -> dict[str, str]:
    """Each line's text, by its heading."""
    status, width = record["status"], record["n_features"]
    features = "" if width is None else f", {width:,} feature{'s' * (width > 1)}"
    lines = {"data": f"{problem.n_samples:,} rows{features}"}
    lines["data"] += ", standardised" * record["standardized"]
    if "n_pairs" in record:
        lines["data"] += f", {record['n_pairs']:,} pairs"
    if problem.classes is not None:
        names = [
            problem.preparation.spellings.get(label, str(label))
            for label in problem.classes.tolist()
        ]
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
    return lines | {"time": f"{record['seconds']:.3g} s{route}"}


def _numbers(values: Any, digits: int) -> str:
    shown = values[: MOST_SHOWN + 1] if getattr(values, "ndim", 0) else [values]
    return _some([f"{value:.{digits}g}" for value in shown])


def _some(items: list[str]) -> str:
    return ", ".join(items[:MOST_SHOWN]) + ", …" * (len(items) > MOST_SHOWN)
