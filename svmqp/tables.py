"""One table, laid out for a terminal, a notebook or LaTeX. Its cells are text, and stay text."""

import html
import textwrap
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from svmqp.display import Printed
from svmqp.inputs import printable
from svmqp.tex import tex_text

#: A terminal's columns.
WIDTH = 80
GUTTER = "  "
# A column of words is wrapped to no less than this.
NARROWEST = 12
# In LaTeX, by the columns that a cell takes: its most letters unwrapped, and else its width.
_UNWRAPPED = {"one": (30, 0.4), "some": (45, 0.5), "all": (75, 0.9)}


@dataclass(frozen=True)
class Table:
    """The last cell of a short row runs across the rest. A row of one cell heads a group."""

    rows: Sequence[Sequence[str]]
    headings: Sequence[str] = ()
    #: The columns of words, which are set to the left and may wrap. The others are numbers.
    words: Collection[int] = (0, 1)
    #: Headings above `headings`, each with the columns that it spans.
    spans: Sequence[tuple[str, range]] = ()
    title: str = ""

    @property
    def count(self) -> int:
        return max(map(len, [self.headings, *self.rows]))

    def text(self, width: int = WIDTH) -> str:
        is_nested = bool(self.title) or any(map(self._is_group, self.rows))
        widths = self._widths(width)
        indent = " " * min(2 * is_nested, max(width - _across(widths), 0))
        lines = wrapped(self.title, width) if self.title else []
        if self.spans:
            cells = [
                f" {text} ".center(_across(widths[at.start : at.stop]), "─" if text else " ")
                for text, at in self._filled_spans()
            ]
            lines.append(indent + GUTTER.join(cells))
        if self.headings:
            lines += self._lines(self.headings, widths, indent, width)
            lines += [] if is_nested else ["─" * _across(widths)]
        for row in self.rows:
            if self._is_group(row):
                lines += ["", *wrapped(row[0], width)]
            else:
                lines += self._lines(row, widths, indent, width)
        return "\n".join(line.rstrip() for line in lines)

    def html(self) -> str:
        def line(tag: str, cells: Iterable[tuple[str, int, str]]) -> str:
            shape = '<{0} colspan="{2}" style="text-align: {3}">{1}</{0}>'
            inside = (shape.format(tag, html.escape(text), *rest) for text, *rest in cells)
            return f"<tr>{''.join(inside)}</tr>"

        head = "".join(line("th", cells) for cells in self._head())
        body = "".join(line("th" if self._is_group(r) else "td", self._cells(r)) for r in self.rows)
        caption = self.title and f"<caption>{html.escape(self.title)}</caption>"
        # The classes keep MathJax from reading a user's dollar signs as mathematics.
        opening = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}{caption}<thead>{head}</thead><tbody>{body}</tbody></table>"

    def latex(self) -> str:
        """A `tabular`, which needs no package. A long cell wraps."""
        sides = "".join("l" if at in self.words else "r" for at in range(self.count))

        def cell(at: int, text: str, span: int, side: str) -> str:
            letters, share = _UNWRAPPED[
                "all" if span == self.count else "some" if span > 1 else "one"
            ]
            column = rf"p{{{share}\linewidth}}" if _length(text) > letters else side[0]
            if span == 1 and column == sides[at]:
                return tex_text(text)
            return rf"\multicolumn{{{span}}}{{{column}}}{{{tex_text(text)}}}"

        def line(cells: list[tuple[str, int, str]]) -> str:
            starts = accumulate((span for _, span, _ in cells), initial=0)
            return " & ".join(cell(at, *each) for at, each in zip(starts, cells, strict=False))

        lines = [rf"\begin{{tabular}}{{{sides}}}", r"\hline"]
        lines += [rf"{line(cells)} \\" for cells in self._head()]
        lines[3:3] = [rf"\cline{{{at.start + 1}-{at.stop}}}" for _, at in self.spans]
        for at, row in enumerate(self.rows):
            lines += [r"\hline"] * (self._is_group(row) or (at == 0 and bool(self.headings)))
            lines.append(rf"{line(self._cells(row))} \\")
        return "\n".join([*lines, r"\hline", r"\end{tabular}"])

    def _is_group(self, row: Sequence[str]) -> bool:
        return len(row) == 1

    def _cells(self, row: Sequence[str]) -> list[tuple[str, int, str]]:
        """Each cell's text, how many columns it takes, and the side that it is set to."""
        spans = [*[1] * (len(row) - 1), self.count - len(row) + 1]
        return [
            (text, span, "left" if at in self.words or span > 1 else "right")
            for at, (text, span) in enumerate(zip(row, spans, strict=True))
        ]

    def _filled_spans(self) -> list[tuple[str, range]]:
        return [("", range(self.spans[0][1].start)), *self.spans]

    def _head(self) -> list[list[tuple[str, int, str]]]:
        above = (
            [[(text, len(at), "center") for text, at in self._filled_spans()]] if self.spans else []
        )
        return [*above, self._cells(self.headings)] if self.headings else []

    def _widths(self, width: int) -> list[int]:
        """Each column's widest cell; then the widest column of words gives way, until all fit."""
        widths = [0] * self.count
        for row in filter(None, [self.headings, *self.rows]):
            for at, (text, span, _) in enumerate(self._cells(row)):
                widths[at] = max(widths[at], min(_length(printable(text)), width) * (span == 1))
        while _across(widths) > width:
            widest = max(self.words, key=widths.__getitem__)
            if widths[widest] <= NARROWEST:
                break
            widths[widest] -= 1
        return widths

    def _lines(self, row: Sequence[str], widths: list[int], indent: str, width: int) -> list[str]:
        columns = []
        for at, (text, span, side) in enumerate(self._cells(row)):
            room = widths[at]
            if span > 1:
                room = max(width - len(indent) - _across([*widths[:at], 0]), NARROWEST)
            columns.append([padded(line, room, side) for line in wrapped(text, room)])
        blanks = [" " * each for each in widths]
        return [
            indent + GUTTER.join(cell or blank for cell, blank in zip(line, blanks, strict=False))
            for line in zip_longest(*columns)
        ]


class Tabulated(Printed):
    """A result that shows itself as a table, in a terminal and in a notebook."""

    def to_table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.to_table().text(width=10_000)

    def _repr_html_(self) -> str:
        return self.to_table().html()


def wrapped(text: str, width: int = WIDTH) -> list[str]:
    """Lines of at most `width` terminal cells, with control characters spelt out."""
    if _length(text := printable(text)) <= width:
        return [text]
    from rich.cells import chop_cells

    return [part for line in textwrap.wrap(text, width) for part in chop_cells(line, width)] or [""]


def _length(text: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two and an accent none."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.category(letter) == "Mn" for letter in text)


def _across(widths: Sequence[int]) -> int:
    return sum(widths) + len(GUTTER) * (len(widths) - 1)


def padded(text: str, width: int, side: str = "left") -> str:
    padding = " " * (width - _length(text))
    return text + padding if side == "left" else padding + text
