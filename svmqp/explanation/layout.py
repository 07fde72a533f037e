"""Statements on a page: in a terminal, in a paper and in a notebook."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from svmqp.display import Printed
from svmqp.explanation.statement import Line, Statement
from svmqp.notation import Latex, Text
from svmqp.tables import WIDTH, padded, wrapped
from svmqp.tex import mathjax_text, tex_text

#: The columns that a label takes, and the fewest in which a statement can be read beside another.
LABEL, NARROWEST = 19, 38
GUTTER = " │ "
# A page is read across no more than this many columns of a terminal, or statements of a paper.
WIDEST, MOST_ON_PAPER = 100, 2
_BREAK = re.compile(r"(?<=\S)(   | (?=[+−=≤≥] ))")


@dataclass(frozen=True, repr=False)
class Explanation(Printed):
    """Problems' mathematics, side by side. Print it, or show it in a notebook."""

    statements: tuple[Statement, ...]

    def __repr__(self) -> str:
        return self.text()

    def text(self, width: int | None = None) -> str:
        """In `width` columns; by default the terminal's. What does not fit beside goes below."""
        width = width or shutil.get_terminal_size((WIDTH, 0)).columns
        bands = _bands(self.statements, max(width // NARROWEST, 2))
        return "\n\n".join("\n".join(map(str.rstrip, _text(band, width))) for band in bands)

    @property
    def latex(self) -> str:
        """For a document's body. It needs no package."""
        return "\n".join(
            line for band in _bands(self.statements, MOST_ON_PAPER) for line in _paper(band)
        )

    def _repr_latex_(self) -> str:
        """One array, as a notebook sets only mathematics."""
        count, formula = len(self.statements), Latex(mathjax_text)

        def prose(text: str) -> list[str]:
            return [mathjax_text(line) for line in wrapped(text, max(90 // count, NARROWEST))]

        def lines_of(line: Line) -> list[str]:
            if not line.formula:
                return prose(line.remark)
            return [r"\displaystyle " + _joined(line, formula, mathjax_text, r" \quad ")]

        rows = _across("", [prose(each.title) for each in self.statements])
        for heading, groups in _merged(self.statements):
            rows.append([rf"\hline \textbf{{{heading}}}", *[""] * count])
            for label, cells in groups:
                columns = [[text for line in cell for text in lines_of(line)] for cell in cells]
                rows += _across(label and r"\quad" + mathjax_text(label), columns)
        body = " \\\\[2pt]\n".join(" & ".join(row) for row in rows)
        return f"$\\begin{{array}}{{l{'|'.join('l' * count)}}}\n{body}\n\\end{{array}}$"


def _bands(statements: Sequence[Statement], most: int) -> list[Sequence[Statement]]:
    return [statements[at : at + most] for at in range(0, len(statements), most)]


def _merged(band: Sequence[Statement]) -> Iterator[tuple[str, list[tuple[str, list[list[Line]]]]]]:
    """Each heading, with each of its labels and every statement's lines there. None is empty."""
    every = [statement.sections() for statement in band]
    for heading, labels in every[0].items():
        groups = [(label, [own[heading][label] for own in every]) for label in labels]
        if groups := [(label, cells) for label, cells in groups if any(cells)]:
            yield heading, groups


def _across(label: str, columns: list[list[str]]) -> list[list[str]]:
    return [list(row) for row in zip_longest([label], *columns, fillvalue="")]


def _joined(line: Line, formula: Text, words: Callable[[str], str], gap: str) -> str:
    parts = [formula(line.formula)]
    parts += [words("if ") + formula(line.when)] if line.when else []
    return gap.join(parts + [words(f"({line.remark})")] * bool(line.remark))


def _text(band: Sequence[Statement], width: int) -> Iterator[str]:
    count = len(band)
    # Where room is short, a label has a line to itself.
    indent = LABEL if count == 1 or width - LABEL >= count * 50 else 2
    room = (width - indent - len(GUTTER) * (count - 1)) // count
    room = max(min(room, WIDEST - indent), NARROWEST // 2)

    def rows(label: str, columns: list[list[str]]) -> Iterator[str]:
        if indent < LABEL and label:
            columns, label = [[f"{label}:", *own] if own else [] for own in columns], ""
        for first, *cells in _across(label, columns):
            yield f"  {first}".ljust(indent) + GUTTER.join(padded(cell, room) for cell in cells)

    titles = [wrapped(each.title, room) for each in band]
    yield from wrapped(band[0].title, indent + room) if count == 1 else rows("", titles)
    for heading, groups in _merged(band):
        lines: list[str] = []
        for label, cells in groups:
            shift = "  " * (indent < LABEL and bool(label))
            broken = [[_lines(line, room - len(shift)) for line in cell] for cell in cells]
            lines += rows(
                label, [[shift + text for own in cell for text in own] for cell in broken]
            )
        is_shared = indent == LABEL and not groups[0][0]
        yield from ("", heading + lines.pop(0)[len(heading) :] if is_shared else heading, *lines)


def _lines(line: Line, room: int) -> list[str]:
    """A formula is broken before a sign or an aside, and outside brackets if it can be."""
    if not line.formula:
        return wrapped(line.remark, room)
    text, lines = _joined(line, Text(), Text().name, "   "), []
    while len(text) > room:
        depths = list(accumulate((letter == "(") - (letter == ")") for letter in text))
        breaks = [at.start() for at in _BREAK.finditer(text[: room + 3])]
        breaks = [at for at in breaks if room // 4 < at <= room] or [room]
        at = min(breaks, key=lambda at: (depths[at], text[at : at + 3] != "   ", -at))
        lines.append(text[:at])
        text = "    " + text[at:].lstrip()
    return [*lines, text]


def _paper(band: Sequence[Statement]) -> Iterator[str]:
    """A `tabular` for each heading, all of one shape, so that a page can end between them."""

    def words(text: str) -> str:
        return rf"\mbox{{{tex_text(text)}}}"

    def cell(line: Line) -> str:
        if not line.formula:
            return tex_text(line.remark)
        formula = _joined(line, Latex(words), words, r" \quad \allowbreak ")
        return f"${formula}$"

    def tabular(heading: str, rows: list[list[str]]) -> Iterator[str]:
        column = rf"@{{\hspace{{.02\linewidth}}}}p{{{0.78 / len(band) - 0.02:.2f}\linewidth}}"
        yield rf"\noindent\begin{{tabular}}{{@{{}}p{{.22\linewidth}}{column * len(band)}@{{}}}}"
        yield from [
            rf"\hline \multicolumn{{2}}{{@{{}}l}}{{\rule{{0pt}}{{2.8ex}}\textbf{{{heading}}}}} \\"
        ] * bool(heading)
        for row in rows:
            yield (
                " & ".join(each and rf"\raggedright {each}" for each in row)
                + r" \tabularnewline[2pt]"
            )
        yield r"\end{tabular}\par"

    # A title may have no space in it, and be wider than its column.
    titles = (tex_text(each.title).replace("(", r"(\allowbreak{}") for each in band)
    yield from tabular("", [["", *(rf"\textbf{{{title}}}" for title in titles)]])
    for heading, groups in _merged(band):
        rows = [_across(label, [list(map(cell, own)) for own in cells]) for label, cells in groups]
        yield from tabular(heading, [row for own in rows for row in own])
