import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import svmqp
from svmqp.cli.app import app

pytestmark = pytest.mark.usefixtures("rows")
COMMANDS = ["explain", "compare", "fit", "predict", "export", "verify", "tune", "plot"]
DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit", "DATA"),
        ("fit line.txt --kernal rbf", "--kernal"),
        ("fit absent.csv", "absent.csv"),
        ("fit line.txt --kernel linear --gamma 1", "--gamma is for --kernel polynomial, rbf"),
        ("fit line.txt --degree 2", "--degree is for --kernel polynomial"),
        ("fit line.txt --gamma 1 --sigma 1", "Give one"),
        ("fit line.txt --svm hard -C 1", "-C is for --svm soft"),
        ("fit line.txt --nu 0.3", "--nu is for"),
        ("fit line.txt --tau 0.3", "quantile, not soft; or for --loss pinball"),
        ("fit line.txt --svm nu --lambda 1", "--lambda is for --svm soft"),
        ("fit line.txt --lambda 1 -C 1", "-C does not apply"),
        ("fit line.txt --convention pegasos", "Give --lambda"),
        ("fit line.txt --intercept-scaling 2", "--intercept penalized"),
        ("fit line.txt --no-polish", "--solver"),
        ("fit line.txt --solver-option a=1", "--solver-option"),
        ("fit line.txt --solver nothing", "--solver auto"),
        ("fit line.txt -C 1 -C 2", "takes one"),
        ("fit line.txt -C 0", "-C must"),
        ("fit line.txt -C inf", "--svm hard"),
        ("fit line.txt --gamma 1/0", "finite number"),
        ("fit line.txt --time-limit -1", "--time-limit must"),
        ("fit line.txt --class-weight 7=2", "the classes are"),
        ("fit line.txt --kernel sigmoid --coef0 -2 --gamma 1", "--map clipped"),
        ("fit line.txt --kernel precomputed --standardize", "--standardize does not apply"),
        ("fit line.txt --penalty l3", "--penalty must"),
        ("fit line.txt --intercept some", "--intercept must"),
        ("fit line.txt --kernel poly --degree 2.5", "--degree must"),
        ("fit line.txt --kernel sum", "--kernel takes"),
        ("fit line.txt --map rbf", "--map takes landmarks or clipped"),
        ("fit line.txt --set girth=2", "'girth'"),
        ("fit line.txt --gamma 1 --map clipped --set basis=1", "'basis'"),
        ("fit line.txt --class-weight 1=-1", "--class-weight[1] must"),
        ("compare --kernel precomputed", "Give DATA"),
        ("fit line.txt --set lam=2", "Give --lambda"),
        ("fit line.txt --plugin absent.py", "absent.py"),
        ("fit line.txt --plugin json.py", "another module's name"),
        ("predict line.txt line.txt", "line.txt"),
        ("export line.txt -", "not the name of a file"),
        ("fit line.txt --encoding none", "--encoding"),
        ("compare --label 1", "without DATA"),
        ("compare line.txt --svm soft,regression", "one kind"),
        ("tune line.txt --svm soft,nu", "takes one"),
        ("tune line.txt --folds 1", "--folds"),
        ("tune line.txt --shuffle -1", "--shuffle"),
        ("tune line.txt --shuffle 1 --no-shuffle", "--shuffle does not apply"),
        ("fit line.txt --index-base 2", "--index-base must"),
        ("fit line.txt --ignore 2", "--ignore does not apply"),
        ("verify line.txt", "exactly one"),
        ("verify line.txt --model m --kernel rbf", "--kernel does not apply"),
        ("verify --suite s --seed 0", "--seed does not apply"),
        ("plot line.txt -o picture.doc", ".png"),
        ("plot line.txt --columns 2 -o picture.png", "--columns"),
    ],
)
def test_an_error_is_one_line_that_names_the_option(run, line, words):
    result = run(line)
    assert (result.status, result.out) == (2, "")
    assert len(result.err.splitlines()) == 1
    assert words in result.err


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 2), (ZeroDivisionError, 70)]
)
def test_a_run_that_is_cut_short_leaves_one_line_and_no_file(run, monkeypatch, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(svmqp, "solve", fail)
    result = run("fit line.txt -o model")
    assert (result.status, len(result.err.splitlines())) == (status, 1)
    assert not Path("model").exists()


def test_quoted_names_are_not_reworded(run):
    assert "'sample_weight.csv'" in run("fit sample_weight.csv").err
    Path("weights").write_text("1\n1\n-1\n1\n")
    assert "--weights is negative" in run("fit line.txt --weights weights").err


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples(run, command):
    result = run(f"{command} --help")
    assert result.status == 0
    assert f"  svmqp {command}" in result.out


def test_every_example_parses():
    program = typer.main.get_command(app)
    texts = [program.commands[name].help for name in COMMANDS]
    texts += [page.read_text(encoding="utf-8") for page in DOCS.glob("*.md")]
    examples = re.findall(rf"^ *svmqp ({'|'.join(COMMANDS)})\b([^>#|\n]*)", "\n".join(texts), re.M)
    assert len(examples) > 20
    for name, rest in examples:
        if "--help" not in rest:
            program.commands[name].make_context(name, shlex.split(rest))


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [("fit --help", "numpy"), ("fit line.txt", "sklearn pandas cvxpy matplotlib pyarrow rich")],
)
def test_only_what_is_needed_is_imported(arguments, heavy):
    code = (
        f"import sys; from svmqp.cli import main; assert not main({arguments.split()});"
        f"assert not (found := sys.modules.keys() & {heavy.split()}), found"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no EPIPE.")
def test_standard_input_and_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "svmqp", "fit", "-", "-o", "model"],
        input=Path("line.txt").read_bytes(),
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
    assert Path("model").exists()


def test_progress_is_for_a_terminal_only(run, monkeypatch):
    assert run("fit line.txt").err == ""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    result = run("fit line.txt --json")
    assert "Solving" in result.err
    assert result.json["status"] == "optimal"
