"""A comparison for a terminal and for a notebook: how each solver did, then each SVM's optimum."""

import html
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells

from svmqp.comparison import cells
from svmqp.comparison.row import Row
from svmqp.display import html_cell, html_table
from svmqp.inputs import printable

WIDTH = 80
GUTTER = "  "
#: Which columns hold words, and are set to the left.
SOLVER_WORDS, OPTIMUM_WORDS = (0, 1, 3), (0,)


def as_text(rows: Sequence[Row]) -> str:
    notes = [line for note in cells.notes(rows) for line in _wrapped(note)]
    blocks = [_solver_lines(rows), _optimum_lines(cells.best_rows(rows)), notes]
    return "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks if block)


def _solver_lines(rows: Sequence[Row]) -> list[str]:
    widths = _widths([cells.SOLVER_HEADINGS, *map(cells.solver_cells, rows)])
    indent = " " * min(2, max(WIDTH - _span(widths), 0))
    spans = [f" {title} ".center(_span([widths[i] for i in at]), "─") for title, at in cells.SPANS]
    lines = [
        indent + GUTTER.join([" " * _span(widths[:2]), *spans]),
        indent + _line(cells.SOLVER_HEADINGS, widths, SOLVER_WORDS),
    ]
    for name, group in cells.groups(rows).items():
        lines += ["", *_wrapped(name)]
        for row, error in zip(group, _errors(group), strict=True):
            line = indent + _line(cells.solver_cells(row), widths, SOLVER_WORDS)
            lines += _wrapped(error, line + GUTTER) if error else [line]
    return lines


def _optimum_lines(best: Sequence[Row]) -> list[str]:
    if not best:
        return []
    headings = cells.optimum_headings(best)
    table = [cells.optimum_cells(row)[: len(headings)] for row in best]
    widths = _widths([headings, *table])
    widths[0] = min(widths[0], WIDTH - _span([0, *widths[1:]]))
    lines = [_line(headings, widths, OPTIMUM_WORDS), "─" * _span(widths)]
    for row, (name, *numbers) in zip(best, table, strict=True):
        if cell_len(printable(name)) > widths[0]:  # A long name gets lines of its own.
            lines, name = [*lines, *_wrapped(name)], ""
        lines.append(_line([name, *numbers], widths, OPTIMUM_WORDS))
        lines += _wrapped(convention, GUTTER) if (convention := cells.convention_line(row)) else []
    return lines


def _errors(group: Sequence[Row]) -> list[str]:
    errors = [row.error or "" for row in group]
    return [
        "As above." if error and error == above else error
        for above, error in zip(["", *errors], errors, strict=False)
    ]


def _widths(table: Sequence[Sequence[str]]) -> list[int]:
    return [
        max(cell_len(printable(line[column])) for line in table if column < len(line))
        for column in range(len(table[0]))
    ]


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + len(GUTTER) * (len(widths) - 1)


def _line(texts: Sequence[str], widths: Sequence[int], words: Sequence[int]) -> str:
    padded = []
    for column, (text, width) in enumerate(zip(map(printable, texts), widths, strict=False)):
        padding = " " * (width - cell_len(text))
        padded.append(text + padding if column in words else padding + text)
    return GUTTER.join(padded)


def _wrapped(text: str, prefix: str = "") -> list[str]:
    """`text` after `prefix`, with its later lines hanging under its first."""
    room = max(WIDTH - len(prefix), WIDTH // 4)
    lines = textwrap.wrap(printable(" ".join(text.split())), room)
    first, *rest = [part for line in lines for part in chop_cells(line, room)] or [""]
    return [prefix + first, *(" " * len(prefix) + line for line in rest)]


def as_html(rows: Sequence[Row]) -> str:
    count = len(cells.SOLVER_HEADINGS)
    spans = [html_cell("th", title, "center", len(at)) for title, at in cells.SPANS]
    head = [html_cell("th", "", span=2) + "".join(spans)]
    head.append(_cells("th", cells.SOLVER_HEADINGS, SOLVER_WORDS))
    body = []
    for name, group in cells.groups(rows).items():
        body.append(html_cell("th", name, span=count))
        for row, error in zip(group, _errors(group), strict=True):
            failure = html_cell("td", error, span=count - 2) if error else ""
            body.append(_cells("td", cells.solver_cells(row), SOLVER_WORDS) + failure)
    notes = "<br>".join(map(html.escape, cells.notes(rows)))
    tables = html_table(body, head) + _optimum_html(cells.best_rows(rows))
    return f"{tables}<p><small>{notes}</small></p>"


def _optimum_html(best: Sequence[Row]) -> str:
    headings, body = cells.optimum_headings(best), []
    for row in best:
        body.append(_cells("td", cells.optimum_cells(row)[: len(headings)], OPTIMUM_WORDS))
        if convention := cells.convention_line(row):
            body.append(html_cell("td", convention, span=len(headings)))
    return html_table(body, [_cells("th", headings, OPTIMUM_WORDS)]) if body else ""


def _cells(tag: str, texts: Sequence[str], words: Sequence[int]) -> str:
    return "".join(
        html_cell(tag, text, "left" if column in words else "right")
        for column, text in enumerate(texts)
    )
