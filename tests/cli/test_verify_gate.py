import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, make_moons
from sklearn.svm import SVC


@pytest.fixture
def moons(run):
    X, y = make_moons(80, noise=0.3, random_state=0)
    dump_svmlight_file(X, y, "moons.txt", zero_based=False)
    return X, y


def test_default_libsvm_passes_with_the_option_that_the_verdict_names(run, moons):
    svmutil = pytest.importorskip("libsvm.svmutil", reason="needs the peers extra")
    model = svmutil.svm_train(*svmutil.svm_read_problem("moons.txt"), "-c 10 -q")
    svmutil.svm_save_model("model", model)
    strict = run("verify moons.txt --model model -C 10")
    assert (strict.status, "--kkt-tol 0.001" in " ".join(strict.out.split())) == (1, True)
    assert run("verify moons.txt --model model -C 10 --kkt-tol 1e-3").status == 0
    assert run("verify moons.txt --model model -C 10.1 --kkt-tol 1e-3").status == 1


def test_a_forgotten_kernel_is_named_with_its_options(run, moons):
    peer, alpha = SVC(gamma=2, tol=1e-9).fit(*moons), np.zeros(80)
    alpha[peer.support_] = abs(peer.dual_coef_[0])
    Path("answer.json").write_text(json.dumps({"alpha": alpha.tolist(), "b": -peer.intercept_[0]}))
    assert "--kernel rbf, --gamma 2" in " ".join(
        run("verify moons.txt --answer answer.json").out.split()
    )


def test_a_report_is_the_next_run_s_baseline(run):
    assert len(run("verify --write-suite s --problems nu,one_class --json").json["instances"]) == 4
    shutil.copytree("s/optima", "s/answers", dirs_exist_ok=True)
    Path("s/answers/nu_margin.json").unlink()
    first = run("verify --suite s --json")
    Path("known.json").write_text(first.out)
    assert (first.status, run("verify --suite s --baseline known.json").status) == (1, 0)
    Path("s/answers/one_class.json").unlink()
    assert run("verify --suite s --baseline known.json --kkt-tol 1e-3").status == 1
