"""Format 1 kept the preparation and the training in `metadata`, as the command line's options."""

from typing import Any

from svmqp.datafiles import Layout
from svmqp.datafiles.labels import class_named
from svmqp.model.annotations import conforms
from svmqp.model.training import Training
from svmqp.preparation import Preparation

_SAME_NAMES = ("C", "nu", "epsilon", "penalty", "intercept_scaling")


def migrated(fields: dict[str, Any]) -> dict[str, Any]:
    """A format 1 model's fields, with those that later formats add. `metadata` stays whole."""
    metadata = fields["metadata"]
    layout = metadata.get("layout")
    # Users may have put anything of their own under these keys.
    if not conforms(layout, Layout):
        layout = None
    columns = layout["feature_names"] if layout else metadata.get("columns")
    has_names = isinstance(columns, tuple | list) and len(columns) == fields["n_features"]
    preparation = Preparation(
        standardize=fields["scale"] is not None,
        open_width=layout is not None and layout["index_base"] is not None,
        layout=layout,
        columns=tuple(map(str, columns))
        if has_names and not fields["kernel"].is_pairwise
        else None,
    )
    record = metadata.get("training") if layout else None
    training = _training(record, layout["classes"]) if layout and record else None
    is_logistic = training is not None and "logistic" in training["settings"].get("loss", ())
    return fields | {"preparation": preparation, "training": training, "is_logistic": is_logistic}


def _training(record: dict[str, Any], classes: list[Any]) -> Training:
    options = record["settings"]

    def picked(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    settings = picked(*_SAME_NAMES)
    if "convention" in options:
        settings["C"] = (
            "convention",
            options["convention"],
            picked("lam") or {"C": 1.0} | picked("C"),
        )
    if "loss" in options:
        settings["loss"] = "loss", options["loss"], picked("delta", "tau")
    if "intercept" in options:
        settings["intercept_mode"] = options["intercept"]
    if (texts := options.get("class_weight")) == ("balanced",):
        settings["class_weight"] = "balanced"
    elif texts:
        pairs = (text.rpartition("=") for text in texts)
        settings["class_weight"] = {class_named(key, classes): _ratio(x) for key, _, x in pairs}
    return Training(
        noun=options["svm"],
        settings=settings,
        n_samples=record["n_samples"],
        is_weighted=record["is_weighted"],
        anchor_rows=record["anchor_rows"],
    )


def _ratio(text: str) -> float:
    top, _, bottom = text.partition("/")
    return float(top) / float(bottom or 1)
