import re

import pytest

import svmqp
from svmqp.conventions import Pegasos
from svmqp.tex import tex_text


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("a_b & 5% #1", r"a\_b \& 5\% \#1"),
        (r"\x{y}$", r"${\backslash}$x${\{}$y${\}}{\$}$"),
        ("[a]* --~^", r"{[}a]{*} -{}-\textasciitilde{}\textasciicircum{}"),
        ("Δw < ν", r"${\Delta}$w ${<}$ ${\nu}$"),
        ("ñe\u0301", r"\~{n}\'{e}"),
        ("猫", r"\ifdefined\Umathcode 猫\else[U+732B]\fi{}"),
        ("a\nb", r"a${\backslash}$nb"),
    ],
)
def test_text_is_printed_and_not_acted_on(text, latex):
    assert tex_text(text) == latex


def test_a_comparison_is_two_tabulars_with_whole_rows_and_its_notes():
    X, y = [0, 1, 2, 3], [0, 1, 0, 1]
    comparison = svmqp.compare(
        svmqp.SoftMargin(X, y, C=Pegasos(0.1)),
        svmqp.HardMargin(X, y),
        names=["R&D_1", "hard"],
        solvers=["ENGINE"],
    )
    latex = comparison.to_latex()
    tables = re.findall(r"\\begin\{tabular\}\{(\w+)\}(.*?)\\end\{tabular\}", latex, re.S)
    assert len(tables) == 2
    for columns, body in tables:
        assert r"R\&D\_1" in body
        assert f"{comparison.rows[0].objective:.10g}" in body
        for row in re.findall(r"^.* \\\\$", body, re.M):
            spans = re.findall(r"\\multicolumn\{(\d+)\}", row)
            assert row.count(" & ") + 1 + sum(int(span) - 1 for span in spans) == len(columns)
    assert "cannot be separated" in latex
    assert "gap: the relative duality gap" in latex
