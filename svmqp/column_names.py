"""Matching columns by name, for files and DataFrames alike."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from svmqp.errors import InputError
from svmqp.inputs import folded


def column_names(X: Any) -> tuple[str, ...] | None:
    """A DataFrame's column names, if they are distinct and not mere positions."""
    names = tuple(map(str, getattr(X, "columns", ())))
    are_positions = names == tuple(map(str, range(len(names))))
    return None if are_positions or len(set(names)) < len(names) else names


def places_of(names: Sequence[str], given: Sequence[str | None]) -> list[list[int]]:
    """For each name, the places in `given` that match it best; just one, if all is well.

    Letter case, spacing and Unicode form count only between names that differ by nothing else.
    """
    alike: dict[str, list[int]] = {}
    for place, name in enumerate(given):
        if name is not None:
            alike.setdefault(folded(name), []).append(place)
    wanted, counts = set(names), Counter(map(folded, set(names)))
    matches = []
    for name in names:
        found = alike.get(folded(name), [])
        free = [place for place in found if given[place] not in wanted]
        # Two names that both lack their own spelling would take the same column.
        rivals = counts[folded(name)] - len({given[place] for place in found} & wanted)
        matches.append([place for place in found if given[place] == name] or free * (rivals == 1))
    return matches


def in_order(X: Any, names: Sequence[str] | None) -> Any:
    """A DataFrame, or one row of it, with just these columns. Unnamed rows stay as they are."""
    if names is None:
        return X
    if len(names) > 1 and hasattr(X, "to_frame") and hasattr(X, "index"):
        X = X.to_frame().T.infer_objects()
    given = list(getattr(X, "columns", ()))
    if given in (list(names), list(range(len(given)))):
        return X
    chosen = []
    for name, found in zip(names, places_of(names, list(map(str, given))), strict=True):
        if len(found) != 1:
            raise InputError(
                f"X has {'more than one' if found else 'no'} column {name!r}, which the model was "
                "trained on.",
                "Add or rename columns, or pass X.to_numpy() to match them by position.",
            )
        chosen.append(given[found[0]])
    return X[chosen]
