import numpy as np
import pytest

from svmqp.cli.spelling import choices


@pytest.mark.parametrize("svm", choices("svm"))
def test_every_svm_needs_no_data(run, svm):
    result = run(f"explain --svm {svm}")
    assert (result.status, result.err) == (0, "")
    assert "maximise" in result.out
    assert "2 rows" not in result.out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--convention pegasos --lambda 0.1", "(λ/2)‖w‖² + (1/n) Σᵢ ζᵢ"),
        ("--loss huber --delta 2 --class-weight spam=3", "C Σᵢ sᵢh(ζᵢ)"),
        ("--multi-class ovr", "One-vs-rest"),
        ("--multi-class weston_watkins --intercept none", "WestonWatkins"),
        ("--svm ordinal --order low,high", "bₖ"),
        ("--kernel spectrum", "Spectrum"),
        ("--kernel precomputed", "Kᵢⱼ"),
        ("--gamma 0.25 --map landmarks --penalty l1", "‖w‖₁"),
        ("--svm soft,nu", "│ NuMargin"),
        ("--latex", r"\sum_{i}"),
    ],
)
def test_the_options_state_the_problem(run, options, words):
    result = run(f"explain {options}")
    assert (result.status, result.err) == (0, "")
    assert words in result.out


def test_a_file_gives_the_counts_the_classes_and_gamma(run, table):
    table("three.csv", np.arange(6.0)[:, None] / 2, "aabbcc")
    assert "The 3 classes give 3 machines" in (out := run("explain three.csv --kernel rbf").out)
    assert f"γ = {1 / np.var(np.arange(6) / 2):.6g}" in out
    assert run("explain --kernel rbf -C 1,2").err.count("γ is shown as 1") == 1


def test_an_option_about_a_file_needs_one(run):
    result = run("explain --label species")
    assert result.status == 2
    assert "--label does not apply without a data file" in result.err
