"""A problem's mathematics. The Lagrangian and most KKT conditions follow from the primal."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from svmqp.notation import parsed, total


class Line(NamedTuple):
    """A formula, in the notation of `svmqp.notation`; or, with none, a remark alone."""

    formula: str = ""
    #: It holds at every value of its free indices that meets this condition.
    when: str = ""
    remark: str = ""


class Constraint(NamedTuple):
    #: As in `SVMProblem.named_constraints`.
    name: str
    relation: str
    multiplier: str
    #: The loops that sum over its indices. With none, it is one number or a whole array.
    loops: str = "for i in I"
    when: str = ""
    is_array: bool = False

    @property
    def is_equality(self) -> bool:
        return isinstance(self._comparison.ops[0], ast.Eq)

    @property
    def room(self) -> str:
        """What it keeps non-negative, or zero."""
        sides = [self._comparison.left, *self._comparison.comparators]
        larger, smaller = sides[:: -1 if isinstance(self._comparison.ops[0], ast.LtE) else 1]
        return total(ast.unparse(larger), f"-({ast.unparse(smaller)})")

    @property
    def term(self) -> str:
        """What the Lagrangian loses."""
        product = f"{self.multiplier} {'@' if self.is_array else '*'} ({self.room})"
        return f"sum({product} {self.loops})" if self.loops else product

    @property
    def _comparison(self) -> ast.Compare:
        comparison = parsed(self.relation)
        assert isinstance(comparison, ast.Compare)
        return comparison


#: Each heading's lines, under the words that introduce them.
Sections = dict[str, dict[str, list[Line]]]


@dataclass
class Statement:
    title: str = ""
    #: The parameters, by their letters.
    values: dict[str, float] = field(default_factory=dict)
    definitions: list[Line] = field(default_factory=list)
    #: The primal's objective, as terms to add.
    costs: list[str] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    #: More of the primal: constraints that have no one multiplier, and remarks.
    primal_notes: list[Line] = field(default_factory=list)
    #: Names for combinations of the multipliers.
    shorthand: list[Line] = field(default_factory=list)
    #: The dual's objective, as terms to add.
    gains: list[str] = field(default_factory=list)
    dual_constraints: list[Line] = field(default_factory=list)
    dual_notes: list[Line] = field(default_factory=list)
    stationarity: list[Line] = field(default_factory=list)
    recovery: list[Line] = field(default_factory=list)

    @property
    def lagrangian(self) -> str:
        return total(*self.costs, *(f"-({each.term})" for each in self.constraints))

    def sections(self) -> Sections:
        stated = [Line(each.relation, each.when, each.name) for each in self.constraints]
        inequalities = [each for each in self.constraints if not each.is_equality]
        signs = [Line(f"{each.multiplier} >= 0", each.when) for each in inequalities]
        products = [
            Line(f"{each.multiplier} {'@' if each.is_array else '*'} ({each.room}) == 0", each.when)
            for each in inequalities
        ]
        values = ", ".join(f"{letter} == {float(value)!r}" for letter, value in self.values.items())
        return {
            "Model": {"": self.definitions, "with": [Line(values)] * bool(values)},
            "Primal": {
                "minimise": [Line(total(*self.costs))] if self.costs else [],
                "subject to": stated,
                "": self.primal_notes,
            },
            "Lagrangian": {
                "": [Line(f"L == {self.lagrangian}")] if self.costs else [],
                "where": self.shorthand,
            },
            "Dual": {
                "maximise": [Line(total(*self.gains))] if self.gains else [],
                "subject to": self.dual_constraints,
                "": self.dual_notes,
            },
            "KKT conditions": {
                "stationarity": self.stationarity,
                "feasibility": [*(line._replace(remark="") for line in stated), *signs],
                "complementarity": products,
            },
            "The way back": {"": self.recovery},
        }


def remarks(texts: Iterable[str]) -> list[Line]:
    return [Line(remark=text) for text in texts if text]


def counted(count: int, word: str, plural: str = "") -> str:
    return f"{count:,} {word if count == 1 else plural or word + 's'}"
