"""LIBSVM text: `label qid:n index:value … # comment`, one row a line."""

import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from svmqp.arrays import Indices, Labels, Mask, Vector
from svmqp.datafiles.words import NUMBER, numbered, quoted
from svmqp.errors import InputError, TooLargeError
from svmqp.inputs import MOST_FEATURES

_SAMPLE_CHARACTERS = 2**16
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


@dataclass(frozen=True)
class Rows:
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


def parsed(blocks: Iterable[str], notes: list[str]) -> Rows:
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
    return Rows(np.asarray(lines), np.concatenate(labels), weights, groups, *arrays)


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
