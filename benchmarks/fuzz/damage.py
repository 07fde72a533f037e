"""Seeded changes to a file: to its bytes, words and lines, to its JSON, or inside its zip."""

import io
import json
import re
from random import Random
from typing import Any
from zipfile import ZipFile

import numpy as np

# fmt: off
WORDS = [
    "", "0", "-0", "1", "-1", "2", "3", "0.5", "+1", "1.", ".5", "1e3", "1e-320", "1e308", "-1e308",
    "1e999", "nan", "inf", "0x10", "1_0", "1,5", "٣", "１", "1e", "-", "?", "#", ":", "1:1", "0:1",
    "qid:1", "cost:2", "99999999", "100000001", "2147483647", "2147483648", "9" * 20, "9" * 5000,
    "SV", "w", "rho", "label", "rbf", "precomputed", "polynomial", "one_class", "nu_svr", "c_svc",
    "MCSVM_CS", "ONECLASS_SVM", "\0", "\r", "\f", "\x1c", "\x85", "\xa0", "\ufeff", "\t", "\n",
]
VALUES = [
    None, True, False, 0, 1, -1, 2, 3, 0.5, -0.5, 1e308, 1e-320, 10**8, 2**63, 10**400, "", "a",
    "ovo", "ovr", "single", "novelty", "regression", "fill", [], [0], [[]], [[1, 2], [3]], ["a"],
    {}, {"a": 1}, {"float": "nan"}, {"float": "inf"}, {"tuple": []}, {"dict": []},
    {"array": "0.npy"}, {"kernel": ["rbf", {"gamma": 1}]}, float("nan"), float("inf"),
]
# fmt: on


def in_bytes(random: Random, data: bytes) -> bytes:
    at, end = sorted(random.randrange(len(data) + 1) for _ in range(2))
    byte = random.randbytes(1)
    return random.choice(
        [
            data[:at],
            data[:at] + byte + data[at:],
            data[:at] + byte + data[at + 1 :],
            data[:at] + data[at + 1 :],
            data[:at] + data[end:],
            data[:end] + data[at:],
            data[:at] + b"\xff" * 4 + data[at + 4 :],
        ]
    )


def in_text(random: Random, data: bytes) -> bytes:
    pattern = random.choice([rb"(\n)", rb"(\s+)", rb"([\s:,]+)", rb"([\s:,]+)"])
    pieces = re.split(pattern, data)
    at, other = (random.randrange(0, len(pieces), 2) for _ in range(2))
    word = random.choice(WORDS).encode()
    if random.random() < 0.1:
        pieces[at], pieces[other] = pieces[other], pieces[at]
    else:
        pieces[at] = random.choice([word, word, word, pieces[at] + word, pieces[other]])
    return b"".join(pieces)


def in_json(random: Random, data: bytes) -> bytes:
    def places(node: Any) -> list[tuple[Any, Any]]:
        if not isinstance(node, dict | list):
            return []
        keys = list(node) if isinstance(node, dict) else range(len(node))
        return [each for key in keys for each in [(node, key), *places(node[key])]]

    document = json.loads(data)
    (parent, key), (other, other_key) = random.choices(places(document), k=2)
    if random.random() < 0.15:
        del parent[key]
    else:
        copied = json.loads(json.dumps(other[other_key]))
        parent[key] = random.choice([*random.choices(VALUES, k=4), copied, [parent[key]]])
    return json.dumps(document).encode()


def in_array(random: Random, data: bytes) -> bytes:
    array, stream = np.atleast_1d(np.load(io.BytesIO(data))), io.BytesIO()
    changes = [array[:0], array[1:], array[::-1], array.T, array[None], array.ravel()]
    changes += [array.astype(str), np.zeros_like(array), np.concatenate([array, array])]
    if array.dtype.kind in "if" and array.size:
        changed = array.astype(random.choice([array.dtype, np.float64]))
        numbers = [0, -1, 10**9] + [np.nan, np.inf, 1e308] * (changed.dtype.kind == "f")
        changed.flat[random.randrange(array.size)] = random.choice(numbers)
        changes += [changed] * 5 + [array.astype(random.choice("?bBfFe"))] * 3
    np.save(stream, random.choice(changes))
    return stream.getvalue()


def in_zip(random: Random, data: bytes) -> bytes:
    """One member is changed, and given the right checksum."""
    stream = io.BytesIO()
    with ZipFile(io.BytesIO(data)) as old, ZipFile(stream, "w") as new:
        names = old.namelist()
        chosen = random.choice([names[0], names[0], random.choice(names)])
        for name in names:
            change = in_json if name == names[0] else random.choice([in_array, in_array, in_bytes])
            new.writestr(name, change(random, old.read(name)) if name == chosen else old.read(name))
    return stream.getvalue()
