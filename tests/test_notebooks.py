"""Each notebook runs, and still prints what its prose was written about."""

import re
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def printed(cell):
    return "".join(out.text for out in cell.get("outputs", []) if out.get("name") == "stdout")


def pictures(cell):
    return sum("image/png" in out.get("data", {}) for out in cell.get("outputs", []))


def test_the_notebooks_are_found():
    assert len(NOTEBOOKS) == 5


@each_notebook
def test_it_runs_and_prints_what_is_saved(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    saved, fresh = nbformat.read(path, 4), nbformat.read(path, 4)
    fresh.cells.append(nbformat.v4.new_code_cell("import sys; print(sys.prefix)"))
    # With no folders to search, "python3" is the running interpreter, whatever else is installed.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(fresh, manager, timeout=600, resources={"metadata": {"path": tmp_path}})
    client.execute(cleanup_kc=True)

    assert printed(fresh.cells.pop()).strip() == sys.prefix
    for before, after in zip(saved.cells, fresh.cells, strict=True):
        old, new = printed(before), printed(after)
        assert NUMBER.sub("#", new).split() == NUMBER.sub("#", old).split()
        # Another BLAS or backend may move the later digits.
        expected = pytest.approx([float(x) for x in NUMBER.findall(old)], rel=5e-3)
        assert [float(x) for x in NUMBER.findall(new)] == expected, new
        assert pictures(after) == pictures(before)
        errors = [out.text for out in after.get("outputs", []) if out.get("name") == "stderr"]
        assert "Warning" not in "".join(errors)


@each_notebook
def test_it_is_saved_clean_and_small(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert notebook.metadata.kernelspec.name == "python3"
    assert not any(cell.metadata for cell in code)
    assert not any(out.get("name") == "stderr" for cell in code for out in cell.outputs)
    assert any(map(pictures, code))
    assert path.stat().st_size < 250_000
