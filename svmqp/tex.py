"""Any text as LaTeX that prints it, and that never acts on it."""

import re
import unicodedata
from itertools import groupby

from svmqp.inputs import printable

_GREEK = "αβγδζηθικμνξπρστυχψωΓΔΘΞΠΣΥΦΨΩ"
#: The letters and signs that TeX has only in mathematics.
SYMBOLS = {
    **{
        letter: "\\" + (str.title if letter.isupper() else str.lower)(name.split()[-1])
        for letter, name in zip(_GREEK, map(unicodedata.name, _GREEK), strict=True)
    },
    "ε": r"\varepsilon", "λ": r"\lambda", "Λ": r"\Lambda", "φ": r"\varphi", "µ": r"\mu",
    "‖": r"\|", "−": "-", "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "±": r"\pm", "∞": r"\infty",
    "×": r"\times", "·": r"\cdot", "∘": r"\circ", "∂": r"\partial", "†": r"\dagger",
    "→": r"\to", "⪰": r"\succeq", "…": r"\ldots", "½": r"\frac{1}{2}", "ᵀ": r"{}^{\top}",
    "²": "{}^{2}", "⁺": "{}^{+}", "⁻": "{}^{-}", "ᵢ": "{}_{i}", "ⱼ": "{}_{j}", "ₖ": "{}_{k}",
    **{chr(ord("₀") + digit): f"{{}}_{{{digit}}}" for digit in range(10)},
    "<": "<", ">": ">", "|": "|", "$": r"\$", "{": r"\{", "}": r"\}", "\\": r"\backslash",
}  # fmt: skip
_IN_TEXT = {
    **{special: "\\" + special for special in "&%#_"},
    # A line break would take [ or * for its own option.
    **{sign: f"{{{sign}}}" for sign in "[*"},
    **{letter: letter for letter in "ßøØæÆœŒłŁıİ–—‘’“”"},
    "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': r'\texttt{"}', "`": r"\`{}",
}  # fmt: skip
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc", strict=True)
)  # fmt: skip
_IN_MATHJAX = SYMBOLS | {sign: "\\" + sign for sign in "&%#_"} | {"~": r"\sim", "^": r"\hat{\ }"}


def tex_text(text: str) -> str:
    """For a paragraph or a cell, under any engine and with no package."""
    parts = [
        f"${''.join(f'{{{SYMBOLS[sign]}}}' for sign in run)}$"
        if is_symbol
        else "".join(map(_letter, run))
        for is_symbol, run in groupby(_composed(text), SYMBOLS.__contains__)
    ]
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(parts))  # These would become ligatures.


def mathjax_text(text: str) -> str:
    r"""For a notebook's mathematics, where \text takes no commands."""
    return "".join(
        "".join(f"{{{_IN_MATHJAX[sign]}}}" for sign in run)
        if is_symbol
        else rf"\text{{{''.join(run)}}}"
        for is_symbol, run in groupby(_composed(text), _IN_MATHJAX.__contains__)
    )


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", printable(text))


def _letter(letter: str) -> str:
    if letter.isascii() or letter in _IN_TEXT:
        return _IN_TEXT.get(letter, letter)
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return rf"\{_ACCENTS[accents[0]]}{{{base}}}"
    # pdfTeX stops at a letter that it has no font for, so it gets the letter's number.
    return rf"\ifdefined\Umathcode {letter}\else[U+{ord(letter):04X}]\fi{{}}"
