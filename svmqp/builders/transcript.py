"""A CVXPY problem's terms as formulas in the SVM's own letters, for people to read."""

import ast
import re
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svmqp.display import Printed
from svmqp.notation import Text, parsed, signed_terms, total
from svmqp.numerics.rows import dense
from svmqp.tables import Table

LETTERS = {
    "alpha": "α", "beta": "β", "zeta": "ζ", "rho": "ρ", "epsilon": "ε", "b": "b", "thresholds": "b",
}  # fmt: skip
#: CVXPY's atoms, by their classes' names, that are not written as plain functions.
ATOMS = {
    "NegExpression": "-{0}",
    "DivExpression": "{0} / {1}",
    "transpose": "T({0})",
    "norm1": "norm({0}, 1)",
    "norm_inf": "norm({0}, inf)",
    "normNuc": "norm({0}, 'nuc')",
    "QuadForm": "T({0}) * {1} * {0}",
    "logistic": "log(1 + exp({0}))",
    "Promote": "{0}",
    "broadcast_to": "{0}",
    "psd_wrap": "{0}",
}
FUNCTIONS = {"maximum": "max", "minimum": "min", "Sum": "sum", "HuberAtom": "huber"}
RELATIONS = {
    "Equality": "{0} == {1}",
    "Zero": "{0} == 0",
    "NonNeg": "{0} >= 0",
    "NonPos": "{0} <= 0",
    "PSD": "{0} >> 0",
}
SIGNS = {"nonneg": ">=", "pos": ">=", "nonpos": "<=", "neg": "<="}
# A longer vector gets a letter, and a longer list of terms ends in dots.
MOST_LISTED, MOST_TERMS = 6, 100


class Transcript:
    """Writes terms of `problem`. `legend` gains a line for each letter that it has to invent."""

    def __init__(self, problem: Any) -> None:
        self.legend: list[str] = []
        self._invented: dict[Any, str] = {}
        self._arrays: list[tuple[str, Any]] = []
        self._spaces: dict[int, tuple[Any, int | None]] = {}
        self._offsets: dict[str, tuple[str, str]] = {}
        self._own = own = problem.formulation
        if own is None:
            return
        svm, given = own.svm, dict[str, Any]()
        if svm.change is not None:
            given = {**svm.row_data, **svm.pair_data, **svm.params}
        named = {"y": own.extras.get("y"), **{repr(key): given[key] for key in given}}
        named |= {"diag(K)": svm.diagonal} if svm.is_sphere else {}
        for name, array in (named | {"s": svm.weights, "X": svm.given}).items():
            if isinstance(array, np.ndarray) or sparse.issparse(array):
                self._arrays.append((name, array))
                if array.shape[:1] == (svm.n_samples,):
                    self._arrays.append((name, array[svm.gram.present]))
                self._arrays += [(f"T({name})", array.T)] * (array.ndim == 2)
        if own.form == "primal":
            for space in filter(None, [own.space, *(each.space for each in own.functions)]):
                self._spaces |= {id(node): (space, use) for node, use in space.known}

    def relation(self, constraint: Any) -> str:
        kind, sides = type(constraint).__name__, [self.formula(each) for each in constraint.args]
        if kind == "Inequality":  # CVXPY forgets which side was written first.
            smaller, larger = (
                0 if a.is_constant() else len(b)
                for a, b in zip(constraint.args, sides, strict=True)
            )
            return ("{0} <= {1}" if smaller > larger else "{1} >= {0}").format(*sides)
        return RELATIONS[kind].format(*sides) if kind in RELATIONS else _call(kind, sides)

    def formula(self, term: Any) -> str:
        """In brackets, ready to stand in any other."""
        if id(term) in self._spaces:
            return self._of_function(term, *self._spaces[id(term)])
        if isinstance(term, cp.Constant):
            return self._constant(term.value)
        if not term.args:
            return self._leaf(term)
        kind = type(term).__name__.removesuffix("Approx")
        if kind == "MulExpression":
            return self._product(*term.args)
        parts = [self.formula(each) for each in term.args[:MOST_TERMS]]
        parts = _abridged(parts) + ["'…'"] * (len(term.args) > MOST_TERMS)
        return f"({self._atom(term, kind, parts)})"

    def _atom(self, term: Any, kind: str, parts: list[str]) -> str:
        first, axis = parts[0], getattr(term, "axis", None)
        if axis is not None and term.args[0].ndim > 1:
            name = FUNCTIONS.get(kind, {"quad_over_lin": "sum_squares"}.get(kind, kind.lower()))
            order = [repr(float(term.p))] if kind == "Pnorm" else []
            return _call(f"{'row' if axis else 'column'} {name}", [first, *order])
        match kind:
            case "AddExpression":
                return self._sum(parts)
            case "multiply":
                ranks = [(not _is_scalar(each), not each.is_constant()) for each in term.args]
                left, right = parts[:: -1 if ranks[1] < ranks[0] else 1]
                return f"{left} % {right}" if min(ranks)[0] else _scaled(left, right)
            case "quad_over_lin":
                square = f"{first}**2" if term.args[0].size == 1 else f"norm({first})**2"
                return square if parts[1] == "(1)" else f"{square} / {parts[1]}"
            case "Pnorm":
                return f"norm({first})" if term.p == 2 else f"norm({first}, {float(term.p)!r})"
            case "Power":
                return f"{first}**{self.formula(term.p)}"
            case "HuberAtom":
                parts.append(self.formula(term.M))
            case "sum_largest":
                parts.append(self._constant(term.k))
            case "reshape" if _squeezed(term) == _squeezed(term.args[0]):
                return first
            case "index" | "special_index":
                return self._part(first, term)
        return (
            ATOMS[kind].format(*parts) if kind in ATOMS else _call(FUNCTIONS.get(kind, kind), parts)
        )

    def _sum(self, parts: list[str]) -> str:
        """With a function's values and its b made f again."""
        terms: list[tuple[int, str]] = []
        for sign, node in signed_terms(parsed("+".join(parts))):
            b, f = self._offsets.get(terms[-1][1], ("", "")) if terms else ("", "")
            if (text := ast.unparse(node)) == b and sign != terms[-1][0]:
                sign, text = terms.pop()[0], f
            terms.append((sign, text))
        return total(*(f"{'-' * (sign < 0)}({text})" for sign, text in terms))

    def _product(self, left: Any, right: Any) -> str:
        is_dot = left.ndim == right.ndim == 1
        for one, other in ((left, right), (right, left)):
            if isinstance(one, cp.Constant) and _is_scalar(one):
                if is_dot:
                    return _scaled(self.formula(one), f"sum({self.formula(other)})")
                if one is left and one.shape[1:] == (1,):  # It repeats a row.
                    return _scaled(self.formula(one), self.formula(other))
        first, second = (
            self._constant(side.value, is_whole=True)
            if isinstance(side, cp.Constant)
            else self.formula(side)
            for side in (left, right)
        )
        if is_dot:
            return f"({first} @ {second})"
        return f"(T({first}) * {second})" if left.ndim == 1 else f"({first} * {second})"

    def _part(self, whole: str, term: Any) -> str:
        key, count = term.get_data()[-1], term.args[0].shape[0]
        if isinstance(key, int | np.integer):
            return f"{whole}[{key % count}]"
        if isinstance(key, np.ndarray | list) and np.ndim(key) == 1:
            is_by_row = self._own is not None and count == self._own.svm.n_samples
            if np.array_equal(key, self._own.svm.gram.present if is_by_row else range(count)):
                return whole
            if len(key) == 1 < count:
                return f"{whole}[{key[0] % count}]"
        items = key if isinstance(key, tuple) else (key,)
        return f"part({whole}, {', '.join(map(self._key, items))!r})"

    def _key(self, key: Any) -> str:
        if isinstance(key, slice):
            ends = ("" if end is None else str(end) for end in (key.start, key.stop, key.step))
            return ":".join(ends).removesuffix(":")
        if key is Ellipsis:
            return "..."
        if np.size(key) <= MOST_LISTED:
            return str(np.asarray(key).tolist())
        key = np.asarray(key)
        count = np.count_nonzero(key) if key.dtype == bool else key.size
        return Text()(self._letter("J", key.tobytes(), f"picks {count:,} of the entries"))

    def _of_function(self, node: Any, space: Any, use: int | None) -> str:
        own = self._own
        is_model, name = space is own.space, space.name.removesuffix(".w")
        w, b, f = ("w", "b", "f") if is_model else (f"w[{name!r}]", f"b[{name!r}]", repr(name))
        if use is None:
            return w
        count = f"is {node.shape[0]:,} points" + f", under {space.kernel!r}" * (not is_model)
        points = "X" if is_model and not use else self._letter("Z", (id(space), use), count)
        values = f"φ({points}) * {w}" if is_model else f"φ[{name!r}]({points}) * {w}"
        if is_model and own.svm.is_sphere:
            return f"({values})"
        offset = (
            own.parts["b"] if is_model else next(g.b for g in own.functions if g.space is space)
        )
        self._offsets[values] = b, f"{f}({points})"
        return f"{f}({points})" if offset.is_constant() else f"({values})"

    def _leaf(self, leaf: Any) -> str:
        name = leaf.name()
        if re.fullmatch(r"(var|param)\d+", name):
            kind = "parameter" if name[0] == "p" else "variable"
            return self._letter(name[0], leaf.id, f"is a {kind}{_shaped(leaf.shape)}")
        if name.endswith((".w", ".b")):
            return f"{name[-1]}[{name[:-2]!r}]"
        own = [*self._own.parts.values(), self._own.extras.get("zeta")] if self._own else []
        return LETTERS.get(name, repr(name)) if any(leaf is each for each in own) else repr(name)

    def _constant(self, value: Any, is_whole: bool = False) -> str:
        """Unless it must stay whole, an array of equal entries is the number that CVXPY repeats."""
        if not sparse.issparse(value):
            value = np.asarray(value)
            if value.size == 1 or (value.size and not is_whole and value.min() == value.max()):
                number = float(value.flat[0])
                return "(1/2)" if number == 0.5 else f"({number + 0:.15g})"
        for name, array in self._arrays:
            if _are_equal(array, value):
                if name == "s" and (line := "s holds the rows' weights.") not in self.legend:
                    self.legend.append(line)
                return name
        if value.ndim == 1 and 0 < value.size <= MOST_LISTED:
            return f"({', '.join(f'{entry + 0:.15g}' for entry in dense(value))})"
        name = self._letter(
            "cA"[value.ndim > 1], len(self._arrays), f"is data{_shaped(value.shape)}"
        )
        self._arrays.append((name, value))
        return name

    def _letter(self, letter: str, key: Any, meaning: str) -> str:
        if (letter, key) not in self._invented:
            name = f"{letter}[{1 + sum(used == letter for used, _ in self._invented)}]"
            self._invented[letter, key] = name
            self.legend.append(f"{Text()(name)} {meaning}.")
        return self._invented[letter, key]

    def declared(self, variables: list[Any]) -> list[str]:
        """What variables were declared to be, which is in no constraint of the problem."""
        found = []
        for variable in variables:
            for word, setting in variable.attributes.items():
                if setting is None or setting is False:
                    continue
                name = self.formula(variable)
                if word == "bounds":
                    ends = zip(setting, (">=", "<="), strict=True)
                    found += [
                        f"{name} {sign} {self.formula(cp.Constant.cast_to_const(end))}"
                        for end, sign in ends
                        if isinstance(end, cp.Expression)
                        or (end is not None and np.isfinite(end).any())
                    ]
                else:
                    found.append(
                        f"{name} {SIGNS[word]} 0" if word in SIGNS else f"{word!r}({name})"
                    )
        return found


@dataclass(frozen=True, repr=False)
class Listing(Printed):
    """A problem as it stands, for `print`."""

    problem: Any

    def __repr__(self) -> str:
        return _table(self.problem).text(width=100)


def _table(problem: Any) -> Table:
    writer, text = Transcript(problem), Text()
    own = problem.formulation
    named = own.constraints if own else dict(enumerate(problem.constraints))
    sense = "minimise" if isinstance(problem.objective, cp.Minimize) else "maximise"
    rows = [(sense, text(writer.formula(problem.objective.expr)))]
    for at, (name, constraint) in enumerate(named.items()):
        rows.append(("" if at else "subject to", f"{text(writer.relation(constraint))}   ({name})"))
    rows += [("", text(relation)) for relation in writer.declared(problem.variables())]
    rows += [("" if at else "where", note) for at, note in enumerate(writer.legend)]
    title = f"The {own.form} of {own.svm!r}" if own else ""
    return Table(rows, title=title)


def _call(name: str, parts: list[str]) -> str:
    return f"{name if name in ('sum', 'abs') else repr(name.lower())}({', '.join(parts)})"


def _abridged(parts: list[str]) -> list[str]:
    """With dots inside each long run of terms that differ only in their numbers."""
    runs = [list(run) for _, run in groupby(parts, lambda part: re.sub(r"\d+", "", part))]
    runs = [[*run[:2], "'…'", run[-1]] if len(run) > MOST_LISTED else run for run in runs]
    return [part for run in runs for part in run]


def _scaled(factor: str, formula: str) -> str:
    return {"(1)": formula, "(-1)": f"(-{formula})"}.get(factor, f"({factor} * {formula})")


def _is_scalar(term: Any) -> bool:
    """Whether it is one number, perhaps repeated."""
    if isinstance(term, cp.Constant) and not sparse.issparse(term.value) and term.size:
        return bool(np.min(term.value) == np.max(term.value))
    return bool(term.size == 1 or type(term).__name__ == "Promote")


def _squeezed(term: Any) -> tuple[int, ...]:
    return tuple(size for size in term.shape if size != 1)


def _are_equal(first: Any, second: Any) -> bool:
    if first.shape != second.shape or sparse.issparse(first) != sparse.issparse(second):
        return False
    return not (first != second).sum()


def _shaped(shape: tuple[int, ...]) -> str:
    sizes = " × ".join(f"{size:,}" for size in shape)
    return f", of {sizes} entries" if shape else ""
