"""A result as one flat record, for a report or a log."""

from typing import Any

from svmqp.conventions import Convention

# More than this belongs in a saved model, not in a report.
MOST_WEIGHTS_RECORDED = 10_000


def record_of(result: Any) -> dict[str, Any]:
    """The fields of a `Solution` or a `Fit` that `svmqp fit` reports."""
    problem, steps = result.problem, result.problem.preparation
    layout = steps.layout or {}
    record = {
        "status": result.status,
        "objective": result.objective,
        "gap": result.gap,
        "b": result.model.offsets,
        "n_samples": problem.n_samples,
        "n_features": steps.n_features if steps.kept is None else steps.width,
        "n_support": len(result.support),
        "kernel": repr(problem.kernel),
        "classes": problem.classes,
        "label": layout.get("label_name"),
        "feature_names": steps.feature_names or layout.get("feature_names"),
        "standardized": steps.standardize,
        "seconds": result.seconds,
    }
    if problem.multi_class != "single":
        machines = [
            {"classes": problem.classes[list(machine.members)], "status": each.status, "b": each.b}
            for machine, each in zip(problem.machines(), result.detached_solutions, strict=True)
        ]
        return record | {"multi_class": problem.multi_class, "machines": machines}
    w = result.answer.w if steps.kept is None else None
    for name in ("b", "solver", "form", "intercept", "b_interval", "margin"):
        record[name] = getattr(result, name)
    record |= {"lower_bound": result.certificate.dual, "upper_bound": result.certificate.primal}
    record["w"] = w if w is not None and w.size <= MOST_WEIGHTS_RECORDED else None
    if problem.is_ordinal:
        record["thresholds"] = result.level
    if problem.is_sphere:
        record["squared_radius"] = result.level
    if problem.task == "ranking":
        record["n_pairs"] = len(problem.pairs)
    if isinstance(C := problem.setting("C"), Convention):
        record |= {"convention": C.formula, "equivalent_C": problem.equivalent_C}
        record["stated_objective"] = result.objective * problem.objective_scale
    return record
