"""LIBSVM text: `label qid:n index:value … # comment`, one row a line."""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Indices, Labels, Mask, Vector
from svmqp.datafiles.dataset import Dataset, Label, Layout, Task, layout_of
from svmqp.datafiles.labels import class_labels
from svmqp.datafiles.words import NUMBER, numbered, quoted
from svmqp.errors import InputError, TooLargeError
from svmqp.inputs import MOST_FEATURES
from svmqp.phrases import Message, Phrase, Setting

_SAMPLE_CHARACTERS = 2**16
# A later file is taken to have another base if its lack of index 0 is less likely than this.
_IMPLAUSIBLE = 1e-6
_PAIR = rf"[0-9]++:{NUMBER}"
# SVMlight's: a query, a slack shared by several rows, and a factor on the row's C.
_TAG = rf"qid:([0-9]++)|sid:[0-9]++|cost:({NUMBER})"
_END = r"(?:[ \t]++|$)"
# LIBSVM's documentation writes 0:? to open a test row of a precomputed kernel.
_ROW = re.compile(
    rf"(?:({NUMBER}){_END})?+(?:(?:{_TAG}){_END})*(?:0:\?{_END})?+((?:{_PAIR}{_END})*+)"
)
_OPENING = re.compile(r"(?:[^\s:]++\s++)?(?:(?:[qs]id|cost):\S++\s++)*+[0-9]++:[^\s:;]++(?:\s|$)")
_SKIPPED = {
    "sid:": "Left out sid:, so each row has a slack of its own.",
    "0:?": "Read 0:? as 0.",
}
_LABEL_CHOICE = "The label is the first value on each line of the LIBSVM file."


@dataclass(frozen=True)
class _Rows:
    """A file's rows in compressed-row form, with the indices as it wrote them."""

    lines: Indices
    labels: Labels
    weights: Vector | None
    groups: Labels | None
    starts: Indices
    indices: Indices
    values: Vector

    def place(self, *rows: int) -> str:
        return numbered("line", self.lines[list(rows)].tolist())


def is_libsvm(text: str) -> bool:
    """Whether most of the first lines that hold more than a label open with `index:value`."""
    lines = (line.partition("#")[0].strip() for line in text[:_SAMPLE_CHARACTERS].split("\n"))
    votes = [bool(_OPENING.match(x)) for x in lines if x and not re.fullmatch(NUMBER, x)]
    return any(votes) and 2 * sum(votes) >= len(votes)


def is_labels_alone(text: str) -> bool:
    return re.fullmatch(rf"(?:\s*+{NUMBER}[ \t]*+(?:\n|$))++\s*", text) is not None


def training_set(
    text: Iterable[str],
    task: Task,
    n_features: int | None,
    notes: list[str],
    *,
    index_base: int | None = None,
    exact_labels: bool = False,
) -> Dataset:
    """The rows of `text`, which comes in blocks of whole lines."""
    rows = _parsed(text, notes)
    if not rows.indices.size:
        raise InputError("it has labels but no features.", "Write each as index:value.")
    n_with_zero = rows.indices.size - int(np.count_nonzero(rows.indices))
    base = int(not n_with_zero) if index_base is None else index_base
    width = int(rows.indices.max()) + 1 - base
    if n_features is not None and not width <= n_features <= MOST_FEATURES:
        limits = f"{width:,} to {MOST_FEATURES:,}"
        raise InputError(Phrase("{n_features} must be from {limits} for this file.", limits=limits))
    if base == 0 and index_base is None:
        notes.append("Feature indices count from 0, since index 0 occurs.")
    y, spellings = _targets(rows, task, None, exact_labels, notes)
    layout = layout_of(
        task,
        n_features or width,
        index_base=base,
        classes=np.unique(y).tolist() if y is not None and task == "classification" else None,
        # Laplace's rule of succession, so that a few rows prove little.
        index_0_rate=(n_with_zero + 1) / (len(rows.lines) + 2),
    )
    X = _matrix(rows, base, layout["n_features"])
    return Dataset(X, y, layout, _label_choice(y), (*notes,), spellings, rows.weights, rows.groups)


def as_gram_matrix(file: Dataset) -> Dataset:
    """LIBSVM's precomputed layout, `y 0:s 1:K(x, x₁) …`, as K among the file's own rows.

    A row's serial number s is the index that holds its own kernel values.
    """
    n_rows, width = file.X.shape
    if file.layout["index_base"] != 0 or width <= n_rows:
        return file
    serials = file.X[:, [0]].toarray().ravel()
    is_valid = np.isin(serials, np.arange(1, width))
    if not is_valid.all() or len(np.unique(serials)) < n_rows:
        raise InputError(
            f"index 0 must hold each row's own serial number, from 1 to {width - 1:,}.",
            "Write each row as: label 0:serial 1:K(x, x1) 2:K(x, x2) …",
        )
    columns = serials.astype(int).tolist()
    layout: Layout = {
        **file.layout,
        "n_features": n_rows,
        "n_columns": width,
        "feature_columns": columns,
    }
    notes = (*file.notes, "Index 0 holds the rows' serial numbers.")
    return replace(file, X=file.X[:, columns], layout=layout, notes=notes)


def matching_set(
    text: Iterable[str], layout: Layout, index_base: int | None, notes: list[str]
) -> Dataset:
    if layout["index_base"] is None:
        raise InputError("it is LIBSVM text, but the training file was a table.", "Give a table.")
    rows = _parsed(text, notes)
    width, serials = layout["n_columns"] or layout["n_features"], layout["feature_columns"]
    if index_base is None:
        index_base = 0 if serials else _later_base(rows, layout, notes)
    highest = int(rows.indices.max(initial=0))
    X = _matrix(rows, index_base, max(width, highest + 1 - index_base))
    if serials and X.shape[1] > width:
        raise InputError(
            f"its indices run to {highest}, but the training file's kernel has {width - 1} rows.",
            "Compute it against those rows.",
        )
    if X.shape[1] > width:
        notes.append(
            f"Indices run to {highest}, and the training file's to {width - 1 + index_base}. The "
            "features between were zero in training."
        )
    task = layout["task"] if (rows.labels != b"").any() else "unlabelled"
    y, _ = _targets(rows, task, layout["classes"], False, notes)
    X = X[:, serials] if serials else X
    return Dataset(X, y, layout, _label_choice(y), (*notes,), {}, rows.weights, rows.groups)


def _later_base(rows: _Rows, layout: Layout, notes: list[str]) -> int:
    """The training file's base, as LIBSVM would take it, unless the rows speak against that."""
    base, has_zero = int(layout["index_base"] or 0), not rows.indices.all()
    if has_zero == (base == 0):
        return base
    chance = (1 - layout.get("index_0_rate", 0)) ** len(rows.lines)
    is_one_wider = rows.indices.max(initial=0) == layout["n_features"]
    remedy = Phrase(
        "If its first feature has index {base}, give {setting}.",
        base=1 - base,
        setting=Setting("index_base", str(1 - base)),
    )
    if has_zero or (is_one_wider and chance < _IMPLAUSIBLE):
        raise InputError(
            f"its indices seem to count from {1 - base}, but the training file's from {base}.",
            remedy,
            Phrase("If an index means the same in both, give {index_base=0} for both."),
        )
    cause = "Index 0 does not occur; indices count from 0, as in the training file."
    notes.append(Message(cause, remedy))
    return base


def _label_choice(y: Labels | None) -> str:
    return "No labels are read." if y is None else _LABEL_CHOICE


def _parsed(blocks: Iterable[str], notes: list[str]) -> _Rows:
    # These grow in place, where joining the blocks' arrays would need twice the memory.
    lines, starts, indices, values = array("q"), array("q", [0]), array("i"), array("d")
    labels, costs, queries, first_line = [], {}, {}, 1

    def line_of(faulty: Mask) -> int:
        return lines[int(np.searchsorted(starts, len(values) + faulty.argmax(), "right")) - 1]

    for block in blocks:
        openings, bodies = [], []
        for number, line in enumerate(block.split("\n"), first_line):
            if content := line.partition("#")[0].strip():
                if (row := _ROW.fullmatch(content)) is None:
                    raise _fault(content).within(f"line {number}")
                label, query, cost, body = row.groups("")
                if cost:
                    costs[len(lines)] = float(cost)
                if query:
                    queries[len(lines)] = query.lstrip("0")
                lines.append(number)
                starts.append(starts[-1] + body.count(":"))
                openings.append(label)
                bodies.append(body)
        first_line = number
        notes += (note for tag, note in _SKIPPED.items() if note not in notes and tag in block)
        labels.append(np.array(openings, dtype=bytes))
        numbers = np.fromstring(" ".join(filter(None, bodies)).replace(":", " "), sep=" ")
        if (huge := numbers[::2] > MOST_FEATURES).any():
            raise TooLargeError(
                f"line {line_of(huge)}: index {numbers[::2][huge][0]:,.0f} is past the limit of "
                f"{MOST_FEATURES:,} features.",
                "Number the features consecutively, or hash them.",
            )
        if (infinite := np.isinf(numbers[1::2])).any():
            raise InputError(f"line {line_of(infinite)}: a value overflows float64.", "Rescale it.")
        indices.frombytes(numbers[::2].astype(np.intc).tobytes())
        values.frombytes(numbers[1::2].tobytes())
    if not lines:
        raise InputError("it has no rows of data.")
    weights = _weights(costs, lines, notes) if costs else None
    # As in SVMlight, a row with no qid has qid 0.
    groups = np.array([queries.get(row, "") for row in range(len(lines))]) if queries else None
    arrays = map(np.asarray, (starts, indices, values))
    return _Rows(np.asarray(lines), np.concatenate(labels), weights, groups, *arrays)


def _weights(costs: dict[int, float], lines: Sequence[int], notes: list[str]) -> Vector:
    weights = np.ones(len(lines))
    weights[list(costs)] = list(costs.values())
    if (faulty := (weights < 0) | np.isinf(weights)).any():
        raise InputError(
            f"line {lines[int(faulty.argmax())]}: cost: must be finite, and 0 or more."
        )
    notes.append("Read each cost: as its row's weight.")
    return weights


def _fault(content: str) -> InputError:
    """Why a line is not a row."""
    first, *rest = content.split()
    if ":" not in first and not re.fullmatch(NUMBER, first):
        return InputError(
            f"the label {quoted(first)} is not one number.", "Correct it, or start the line with #."
        )
    tokens = [first, *rest] if ":" in first else rest
    odd = next((t for t in tokens if not re.fullmatch(rf"{_PAIR}|{_TAG}", t)), None)
    if odd is None:
        return InputError("qid:, sid: or cost: is among the features.", "Put it before them.")
    return InputError(
        f"{quoted(odd)} is not of the form index:value, such as 3:0.5.", "Correct it."
    )


def _matrix(rows: _Rows, base: int, width: int) -> Any:
    """The rows as a matrix, which takes over their arrays."""
    if base and not rows.indices.all():
        row = int(np.searchsorted(rows.starts, rows.indices.argmin(), "right")) - 1
        raise InputError(
            f"{rows.place(row)}: index 0 occurs.", Phrase("Leave out {index_base}, or make it 0.")
        )
    np.subtract(rows.indices, base, out=rows.indices)
    starts = rows.starts.astype(np.int32 if rows.values.size < 2**31 else np.int64)
    X = sparse.csr_array((rows.values, rows.indices, starts), shape=(len(rows.lines), width))
    X.sum_duplicates()
    if (merged := X.indptr[1:] != rows.starts[1:]).any():
        raise InputError(f"{rows.place(int(merged.argmax()))}: an index is repeated.", "Keep one.")
    X.eliminate_zeros()
    return X


def _targets(
    rows: _Rows, task: Task, known: list[Label] | None, exact: bool, notes: list[str]
) -> tuple[Labels | None, dict[Label, str]]:
    if task == "unlabelled":
        return None, {}
    if (missing := rows.labels == b"").any():
        raise InputError(f"{rows.place(int(missing.argmax()))}: the label is missing.", "Add it.")
    y = rows.labels.astype(np.float64)
    if (infinite := np.isinf(y)).any():
        raise InputError(f"{rows.place(int(infinite.argmax()))}: the label overflows float64.")
    if task == "regression":
        return y, {}
    cells, codes = np.unique(rows.labels, return_inverse=True)
    return class_labels(
        cells.astype(str).tolist(), codes, rows.place, notes, known=known, exact=exact
    )
