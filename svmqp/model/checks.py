"""Whether the parts of a model from a file fit together, before anything relies on them."""

from typing import Any, get_args

import numpy as np
from scipy import sparse

from svmqp.arrays import Points
from svmqp.datafiles import Layout
from svmqp.kernels import Clipped, Kernel, Landmarks, Spectrum
from svmqp.model.annotations import conforms, fields_conform
from svmqp.model.encoding import check_width
from svmqp.model.predictor import Model
from svmqp.model.training import Training
from svmqp.preparation import Preparation
from svmqp.svms import Task


def check_model(model: Model) -> None:
    """Raises `ValueError`, which names the field."""
    width = model.n_features
    _require(model.task in get_args(Task), "task")
    _require(width is None or (type(width) is int and width > 0), "n_features")
    check_width(width or 0)
    _check_preparation(model.preparation)
    width = model.preparation.n_features
    _require(isinstance(model.kernel, Kernel), "kernel")
    columns = _checked_feature_count(model.kernel, width)
    if model.anchors is not None:
        _check_anchors(model.anchors, model.kernel, width)
        columns = model.anchors.shape[0]
    machines = _machine_count(model)
    _require(_is_numbers(model.coefs, (machines, columns)), "coefs")
    _require(_is_numbers(model.offsets, (machines,)), "offsets")
    _require(conforms(model.dead_zone, float) and 0 <= float(model.dead_zone) < np.inf, "dead_zone")
    _require(model.centre is None or _is_numbers(model.centre, (width,)), "centre")
    _require(model.scale is None or _is_numbers(model.scale, (width,)), "scale")
    _require(model.scale is None or model.scale.all(), "scale")
    for name in ("is_logistic", "first_wins_ties"):
        _require(isinstance(getattr(model, name), bool), name)
    _require(model.is_sphere in (False, model.task == "novelty"), "is_sphere")
    _require(model.rule is None and isinstance(model.variables, dict), "variables")
    _require(isinstance(model.metadata, dict), "metadata")
    _require(model.training is None or _is_training(model.training, model.anchors), "training")
    if model.imported is not None:
        places, sigmoids = model.imported["places"], model.imported["sigmoids"]
        count = 0 if model.classes is None else len(model.classes)
        _require(np.array_equal(np.sort(places), np.arange(count)), "imported")
        _require(sigmoids is None or _is_numbers(sigmoids, (2, machines)), "imported")


def _is_training(record: Training, anchors: Points | None) -> bool:
    if not conforms(record, Training):
        return False
    if record["noun"] == "quantile" and not 0 < record["settings"]["tau"] < 1:
        return False
    if not conforms(record["settings"].get("weigh_rest", True), int):
        return False
    rows = record["anchor_rows"]
    return rows is None or (anchors is not None and _is_indices(rows, record["n_samples"]))


def _is_layout(layout: Any) -> bool:
    if not conforms(layout, Layout) or layout["index_base"] not in (None, 0, 1):
        return False
    check_width(max(layout["n_features"], layout["n_columns"] or 0))
    places = [*(layout["feature_columns"] or ()), layout["label_column"]]
    places.append(layout.get("group", (None, None))[1])
    return (
        layout["n_features"] > 0
        and all(at is None or 0 <= at < (layout["n_columns"] or 0) for at in places)
        and all(0 <= at < layout["n_features"] for at in layout.get("category_features", ()))
    )


def _check_preparation(steps: Preparation) -> None:
    width = steps.width or 0
    _require(fields_conform(vars(steps), Preparation), "preparation")
    _require(steps.layout is None or _is_layout(steps.layout), "layout")
    _require(steps.columns is None or len(steps.columns) == width or not width, "columns")
    for at, seen in steps.categories.items():
        _require(0 <= at < width and 0 < len(set(seen)) == len(seen), "categories")
    _require(len(steps.fills or ()) == width * bool(steps.missing), "fills")
    if (kept := steps.kept) is not None:
        _require(
            kept.dtype.kind in "iu" and (np.diff(kept, prepend=-1, append=width) > 0).all(), "kept"
        )


def _machine_count(model: Model) -> int | None:
    if model.classes is None:
        _require(model.thresholds is None, "thresholds")
        outputs = {"single": 1, "ovr": len(model.offsets)}.get(model.scheme)
        return None if model.task == "classification" else outputs
    _require(model.task == "classification", "classes")
    (count,) = model.classes.shape
    if (cuts := model.thresholds) is not None:
        _require(_is_numbers(cuts, (count - 1,)) and (np.diff(cuts) >= 0).all(), "thresholds")
        return 1 if count > 1 and model.scheme == "single" else None
    machines = {"single": 1 if count == 2 else None, "ovr": count, "ovo": count * (count - 1) // 2}
    return machines.get(model.scheme) if count > 1 else None


def _checked_feature_count(kernel: Kernel, width: int | None) -> int | None:
    """How many explicit features a fitted kernel has, if it has any."""
    for part in vars(kernel).values():
        if isinstance(part, Kernel):
            _checked_feature_count(part, width)
    if isinstance(kernel, Spectrum):
        _require(width is None and bool(kernel.vocabulary), "vocabulary")
        return len(kernel.vocabulary or ())
    if not isinstance(kernel, Landmarks | Clipped):
        features = kernel.features(np.empty((0, width) if width else 0))
        return None if features is None else int(features.shape[1])
    landmarks: Points = kernel.landmarks
    _check_anchors(landmarks, kernel, width)
    if isinstance(kernel, Landmarks):
        return int(landmarks.shape[0])
    basis: Points = kernel.basis
    _require(_is_numbers(basis, (landmarks.shape[0], basis.shape[1])), "basis")
    return int(basis.shape[1])


def _check_anchors(anchors: Points, kernel: Kernel, width: int | None) -> None:
    if kernel.is_pairwise:
        fits = _is_indices(anchors, width or 0)
    elif width is None:
        fits = anchors.ndim == 1 and all(isinstance(anchor, str) for anchor in anchors)
    else:
        fits = _is_numbers(anchors, (anchors.shape[0], width))
    _require(fits, "anchors")


def _is_indices(array: Any, count: int) -> bool:
    return array.ndim == 1 and array.dtype.kind in "iu" and ((array >= 0) & (array < count)).all()


def _is_numbers(array: Any, shape: tuple[int | None, ...]) -> bool:
    values = array.data if sparse.issparse(array) else array
    is_real = array.dtype.kind in "iuf" and array.dtype != np.float16  # SciPy has no halves.
    return array.shape == shape and is_real and bool(np.isfinite(values).all())


def _require(condition: Any, name: str) -> None:
    if not condition:
        raise ValueError(f"the field {name!r} does not fit the rest")
