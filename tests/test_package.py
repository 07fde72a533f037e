import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import svmqp

MODULES = {module.name for module in pkgutil.iter_modules(svmqp.__path__)}


def test_a_library_is_loaded_only_when_it_is_needed():
    script = """
import sys, svmqp
heavy = {"cvxpy", "joblib", "matplotlib", "numba", "pandas", "sklearn"}
print(heavy & sys.modules.keys())
svm = svmqp.SoftMargin([0, 1, 3], [0, 1, 1])
solution = svmqp.solve(svm)
solution.predict([2])
svmqp.multiclass.fit(svmqp.describe(svmqp.SoftMargin, [0, 1, 2], [0, 1, 2])).predict([1])
assert svmqp.verify(svm, alpha=solution.alpha)
print(heavy & sys.modules.keys())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["set()", "{'numba'}"]


@pytest.mark.parametrize("name", sorted({*svmqp.__all__} - MODULES))
def test_every_public_name_exists_and_is_no_module(name):
    assert getattr(svmqp, name).__name__ == name


@pytest.mark.parametrize("name", sorted({*svmqp.__all__} & MODULES))
def test_no_public_name_hides_a_module(name):
    assert getattr(svmqp, name).__name__ == f"svmqp.{name}"


def test_every_module_in_the_manual_is_there_after_a_bare_import():
    pages = (Path(__file__).parent.parent / "docs").glob("*.md")
    text = " ".join(page.read_text("utf-8") for page in pages)
    assert set(re.findall(r"\bsvmqp\.(\w+)", text)) & MODULES <= set(svmqp.__all__)


@pytest.mark.parametrize(
    ("system", "machine", "lacks_a_wheel"),
    [
        ("darwin", "arm64", ("ecos", "2.0.14")),
        ("linux", "aarch64", ("ecos", "2.0.14")),
        ("darwin", "x86_64", ("numba", "0.63.0")),
    ],
)
def test_the_install_takes_nothing_that_needs_a_compiler(system, machine, lacks_a_wheel):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    name, version = lacks_a_wheel
    platform = {"sys_platform": system, "platform_machine": machine, "python_version": "3.12"}
    admitted = [
        version in each.specifier
        for each in map(Requirement, project["project"]["dependencies"])
        if each.name == name and (each.marker is None or each.marker.evaluate(platform))
    ]
    assert not (admitted and all(admitted))
