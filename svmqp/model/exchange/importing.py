"""A `Model` that predicts as LIBSVM or LIBLINEAR does from its own file."""

from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Matrix, Vector
from svmqp.datafiles.dataset import layout_of
from svmqp.datafiles.destinations import FilePath
from svmqp.kernels import Linear
from svmqp.model.datafile import FILE_TASKS
from svmqp.model.encoding import check_width
from svmqp.model.exchange.liblinear import SOLVERS, LiblinearModel
from svmqp.model.exchange.libsvm import LibsvmModel, pair_number
from svmqp.model.exchange.text import ModelText
from svmqp.model.predictor import Imported, Model
from svmqp.preparation import Preparation
from svmqp.preparation.scaling import FILLED
from svmqp.preparation.widths import padded


def parsed_model(path: FilePath) -> LibsvmModel | LiblinearModel:
    text = ModelText.read(path)
    return LibsvmModel.parsed(text) if "svm_type" in text.header else LiblinearModel.parsed(text)


def imported_model(path: FilePath) -> Model:
    file = parsed_model(path)
    places = np.argsort(file.labels).astype(np.intp)
    fields = _libsvm(file, places) if isinstance(file, LibsvmModel) else _liblinear(file, places)
    if file.task == "novelty":  # Their inliers have f > 0, and ours f ≥ 0.
        fields["offsets"] = np.nextafter(fields["offsets"], np.inf)
    base, classes = fields.pop("index_base", 1), sorted(file.labels) or None
    task = FILE_TASKS[file.task]
    layout = layout_of(task, fields["n_features"], index_base=base, classes=classes)
    imported = Imported(places=places, sigmoids=fields.pop("sigmoids", None))
    return Model(
        task=file.task,  # type: ignore[arg-type]
        classes=np.sort(file.labels) if file.labels else None,
        preparation=Preparation(open_width=True, layout=layout),
        imported=imported,
        **fields,
    )


def _liblinear(file: LiblinearModel, places: Indices) -> dict[str, Any]:
    coefs, offsets = file.coefs, file.offsets
    if len(places) > 2:
        coefs, offsets = coefs[places], offsets[places]
    elif file.labels:  # The first w decides, even if there are two.
        sign = -1.0 if places[1] else 1.0
        coefs, offsets = sign * coefs[:1], sign * offsets[:1]
    return {
        "kernel": Linear(),
        "anchors": None,
        "coefs": coefs,
        "offsets": offsets,
        "n_features": coefs.shape[1],
        "scheme": "ovr" if len(places) > 2 else "single",
        "is_logistic": SOLVERS[file.solver_type].loss == "logistic",
    }


def _libsvm(file: LibsvmModel, places: Indices) -> dict[str, Any]:
    coefs, offsets, sigmoids = _sorted_pairs(file, places) if file.labels else _single(file)
    kernel, base = file.kernel, int(file.vectors.indices.all())
    if kernel.is_pairwise:  # A support vector is its row's serial number.
        anchors = file.serials.astype(np.intp) - 1
        width, base = int(anchors.max(initial=0)) + 1, 1
    else:
        check_width(width := max(file.vectors.shape[1] - base, 1))
        anchors = padded(file.vectors[:, base:], width)
        if anchors.nnz >= FILLED * anchors.shape[0] * width:
            anchors = anchors.toarray()
    return {
        "kernel": kernel,
        "anchors": anchors,
        "coefs": coefs if len(offsets) > 1 else coefs.toarray(),
        "offsets": offsets,
        "n_features": width,
        "scheme": "ovo" if len(places) > 2 else "single",
        "index_base": base,
        "sigmoids": sigmoids,
    }


def _single(file: LibsvmModel) -> tuple[Any, Vector, None]:
    return sparse.csr_array(file.coefs), file.rho, None


def _sorted_pairs(file: LibsvmModel, places: Indices) -> tuple[Any, Vector, Matrix | None]:
    """The coefficients, each b and the sigmoids, with each pair's larger label positive."""
    count, ranks = len(places), np.argsort(places)
    first, second = (ranks[side] for side in np.triu_indices(count, 1))
    order = np.lexsort((np.maximum(first, second), np.minimum(first, second)))
    signs = np.where(first > second, 1.0, -1.0)[order]

    rows, vectors = np.nonzero(file.coefs)
    owners = file.owners[vectors]
    rivals = rows + (rows >= owners)
    i, j = np.minimum(owners, rivals), np.maximum(owners, rivals)
    entries = file.coefs[rows, vectors], (pair_number(i, j, count), vectors)
    coefs = sparse.csr_array(entries, (len(order), len(file.owners)))[order]
    sigmoids = None
    if file.sigmoids is not None:
        sigmoids = -file.sigmoids[:, order] * [np.ones(len(order)), signs]
    return sparse.csr_array(sparse.diags_array(signs) @ coefs), signs * file.rho[order], sigmoids
