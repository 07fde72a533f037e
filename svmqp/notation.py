"""A formula is a Python expression, so it can be evaluated. Here it is set as text or as LaTeX.

`a @ b` is a dot product and `a % b` a product entry by entry; `a[i]` is a subscript;
`sum(… for i in I)` is a Σ; a string is a user's name; and `norm`, `abs` and `T` have their signs.
"""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from svmqp.inputs import printable
from svmqp.tex import SYMBOLS

# How tightly each kind of expression binds.
RELATION, SUM, DOT, QUOTIENT, SIGMA, PRODUCT, POWER, ATOM = range(8)
_NAMES = {
    **{f"{letter}_plus": f"{letter}⁺" for letter in "αμ"},
    **{f"{letter}_minus": f"{letter}⁻" for letter in "αμ"},
    "R2": "R²",
    "inf": "∞",
}
_SIGNS = {
    ast.Eq: "=", ast.NotEq: "≠", ast.Lt: "<", ast.LtE: "≤", ast.Gt: ">", ast.GtE: "≥",
    ast.Add: "+", ast.Sub: "−", ast.MatMult: "·", ast.Mod: "∘", ast.RShift: "⪰",
}  # fmt: skip
_LOWERED = dict(zip("ijkl0123456789", "ᵢⱼₖₗ₀₁₂₃₄₅₆₇₈₉", strict=True))


class _Set(NamedTuple):
    text: str
    binding: int = ATOM


def parsed(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


def signed_terms(node: ast.expr, sign: int = 1) -> Iterator[tuple[int, ast.expr]]:
    """The terms of a sum, with its brackets multiplied out."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            yield from signed_terms(left, sign)
            yield from signed_terms(right, sign if isinstance(operator, ast.Add) else -sign)
        case ast.UnaryOp(ast.USub(), operand):
            yield from signed_terms(operand, -sign)
        case _:
            yield sign, node


def total(*formulas: str) -> str:
    """Their sum, with no brackets and no zeros."""
    terms = [term for formula in formulas for term in signed_terms(parsed(formula))]
    written = [f"{'+' if sign > 0 else '-'}({ast.unparse(term)})" for sign, term in terms]
    return "".join(term for term in written if term[1:] != "(0)").removeprefix("+") or "0"


def monomial(formula: str) -> str:
    """A product of products and quotients as one quotient in its lowest terms, in brackets."""
    number, powers = Fraction(1), Counter[str]()
    pending = [(parsed(formula), 1)]
    while pending:
        match pending.pop():
            case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right), power:
                pending += [(right, -power if isinstance(operator, ast.Div) else power)]
                pending += [(left, power)]
            case ast.Constant(int(value)), power:
                number *= Fraction(value) ** power
            case node, power:
                powers[f"({ast.unparse(node)})"] += power
    top = "*".join([str(number.numerator), *(+powers).elements()])
    bottom = "*".join([str(number.denominator), *(-powers).elements()])
    return f"({top})" if bottom == "1" else f"({top}/({bottom}))"


class Text:
    """Sets formulas in Unicode."""

    comma = ",   "

    def __call__(self, formula: str) -> str:
        """Several may be given, with commas between."""
        return self.comma.join(self.set(each).text for each in _items(parsed(formula)))

    def set(self, node: ast.expr) -> _Set:
        match node:
            case ast.Name(name):
                return _Set(self.name(_NAMES.get(name, name)), POWER if name == "R2" else ATOM)
            case ast.Constant(str(name)):
                return _Set(self.name(name))
            case ast.Constant(int(number) | float(number)):
                return self.number(f"{number:.6g}")
            case ast.Compare(first, operators, others):
                pairs = zip(map(self.sign, operators), map(self.set, others), strict=True)
                rest = "".join(f" {sign} {side.text}" for sign, side in pairs)
                return _Set(self.set(first).text + rest, RELATION)
            case ast.UnaryOp(ast.USub(), operand):
                return _Set(self.sign(ast.Sub()) + self.within(operand, DOT), SUM)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.RShift() as operator, right):
                text = f"{self.within(left, SUM)} {self.sign(operator)} {self.within(right, DOT)}"
                return _Set(text, SUM)
            case ast.BinOp(left, ast.MatMult() | ast.Mod() as operator, right):
                sides = self.within(left, PRODUCT), self.within(right, PRODUCT)
                return _Set(self.between(self.sign(operator), *sides), DOT)
            case ast.BinOp(_, ast.Mult(), _):
                first, *others = _factors(node)
                if isinstance(first, ast.UnaryOp):
                    size = self.product([self.set(factor) for factor in (first.operand, *others)])
                    return _Set(self.sign(ast.Sub()) + self.within(size, DOT), SUM)
                return self.product([self.set(factor) for factor in (first, *others)])
            case ast.BinOp(left, ast.Div(), right):
                return self.quotient(self.set(left), self.set(right))
            case ast.BinOp(left, ast.Pow(), right):
                return _Set(self.within(left, ATOM) + self.raised(self.set(right)), POWER)
            case ast.Subscript(value, ast.Tuple(indices)):
                return _Set(self.within(value, ATOM) + self.lowered(indices))
            case ast.Subscript(value, index):
                return _Set(self.within(value, ATOM) + self.lowered([index]))
            case ast.Tuple(items):
                return _Set(self.bracketed(self.listed(items)))
            case ast.Call(function, arguments):
                return self.call(function, arguments)
        raise NotImplementedError(ast.dump(node))

    def call(self, function: ast.expr, arguments: list[ast.expr]) -> _Set:
        match getattr(function, "id", None), arguments:
            case "sum", [ast.GeneratorExp(body, loops)]:
                sigmas = "".join(self.sigma(loop.ifs or _items(loop.target)) for loop in loops)
                return _Set(f"{sigmas} {self.within(body, DOT)}", SIGMA)
            case "sum", [body]:
                return _Set(f"{self.sigma([])} {self.within(body, DOT)}", SIGMA)
            case "abs", [inside]:
                return _Set(self.bracketed(self.set(inside).text, "||"))
            case "norm", [inside, *order]:
                return _Set(self.bracketed(self.set(inside).text, "‖‖") + self.lowered(order))
            case "T", [inside]:
                return _Set(self.within(inside, ATOM) + self.name("ᵀ"), POWER)
            case "part", [inside, ast.Constant(str(key))]:
                return _Set(self.within(inside, ATOM) + self.bracketed(self.name(key), "[]"))
        return _Set(self.set(function).text + self.bracketed(self.listed(arguments)))

    def within(self, node: ast.expr | _Set, binding: int) -> str:
        part = node if isinstance(node, _Set) else self.set(node)
        return part.text if part.binding >= binding else self.bracketed(part.text)

    def product(self, factors: list[_Set]) -> _Set:
        *first, last = [factor for factor in factors if factor.text != "1"] or [_Set("1")]
        if not first:
            return last
        text, *rest = [*(self.within(each, PRODUCT) for each in first), self.within(last, SIGMA)]
        for factor in rest:
            text += self.gap(text, factor) + factor
        return _Set(text, SIGMA if last.binding == SIGMA else PRODUCT)

    def listed(self, items: list[ast.expr]) -> str:
        return ", ".join(self.set(item).text for item in items)

    def sign(self, operator: Any) -> str:
        return _SIGNS[type(operator)]

    def name(self, name: str) -> str:
        return printable(name)

    def number(self, digits: str) -> _Set:
        return _Set(digits, PRODUCT if "e" in digits else ATOM)

    def bracketed(self, text: str, pair: str = "()") -> str:
        return pair[0] + text + pair[1]

    def between(self, sign: str, left: str, right: str) -> str:
        return f"{left} {sign} {right}" if sign == "∘" else left + sign + right

    def gap(self, left: str, right: str) -> str:
        if right[0].isnumeric():
            return " × "
        is_wordy = re.search(r"[A-Za-z]{2}$|[.e]\S*\d$", left) or re.match(r"Σ|[A-Za-z]{2}", right)
        return " " if is_wordy else ""

    def quotient(self, top: _Set, bottom: _Set) -> _Set:
        if top.text == "1" and bottom.text in ("2", "4"):
            return _Set("½" if bottom.text == "2" else "¼", PRODUCT)
        return _Set(f"{self.within(top, PRODUCT)}/{self.within(bottom, POWER)}", QUOTIENT)

    def raised(self, power: _Set) -> str:
        return "²" if power.text == "2" else "^" + self.within(power, ATOM)

    def lowered(self, indices: list[ast.expr]) -> str:
        parts = [self.set(index) for index in indices]
        if set(letters := "".join(part.text for part in parts)) <= _LOWERED.keys():
            return "".join(map(_LOWERED.__getitem__, letters))
        return "_" + "".join(self.within(part, ATOM) for part in parts).replace(" ", "")

    def sigma(self, indices: list[ast.expr]) -> str:
        return "Σ" + self.lowered(indices)


class Latex(Text):
    """Sets formulas in LaTeX's own mathematics. `words` sets a name of several letters."""

    comma = r", \quad "

    def __init__(self, words: Callable[[str], str]) -> None:
        self.words = words

    def sign(self, operator: Any) -> str:
        return SYMBOLS.get(sign := super().sign(operator), sign)

    def name(self, name: str) -> str:
        if name in ("exp", "log", "max", "min", "tanh"):
            return "\\" + name
        if re.fullmatch(r"[A-Za-zα-ω]?[²⁺⁻ᵀ∞…]?", name) and (name < "α" or name[0] in SYMBOLS):
            return "".join(SYMBOLS.get(letter, letter).removeprefix("{}") for letter in name)
        return self.words(name)

    def number(self, digits: str) -> _Set:
        first, _, power = digits.partition("e")
        if not power:
            return _Set(digits)
        return _Set(rf"{first} \times 10^{{{int(power)}}}".removeprefix(r"1 \times "), PRODUCT)

    def bracketed(self, text: str, pair: str = "()") -> str:
        size = "big" * any(tall in text for tall in (r"\sum", r"\frac", pair[0]))
        left, right = (SYMBOLS.get(sign, sign) for sign in pair)
        return rf"\{size}l{left}{text}\{size}r{right}" if size else left + text + right

    def between(self, sign: str, left: str, right: str) -> str:
        return f"{left} {sign} {right}"

    def gap(self, left: str, right: str) -> str:
        is_wordy = re.search(r"\\(mbox|text)\{[^{}]*\}$", left) or right.startswith((r"\m", r"\te"))
        return r" \times " if right[0].isdigit() else r"\, " if is_wordy else " "

    def quotient(self, top: _Set, bottom: _Set) -> _Set:
        return _Set(rf"\frac{{{top.text}}}{{{bottom.text}}}", PRODUCT)

    def raised(self, power: _Set) -> str:
        return f"^{{{power.text}}}"

    def lowered(self, indices: list[ast.expr]) -> str:
        return f"_{{{' '.join(self.set(index).text for index in indices)}}}" if indices else ""

    def sigma(self, indices: list[ast.expr]) -> str:
        return r"\sum" + self.lowered(indices)


def _factors(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _factors(node.left) + _factors(node.right)
    return [node]


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]
