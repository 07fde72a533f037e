import dataclasses
import io
import pickle
import re
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest

import svmqp
from svmqp import variants
from svmqp.builders import Terms, primal_of
from svmqp.builders.transcript import Transcript
from svmqp.conventions import Pegasos
from svmqp.explanation import explain
from svmqp.kernels import RBF
from svmqp.notation import Latex, Text, monomial, total
from svmqp.svms import Regressor
from svmqp.tex import mathjax_text

rng = np.random.default_rng(0)
X = rng.normal(size=(20, 3))
t = X[:, 0] + rng.normal(size=20)
y, grades = np.where(t > 0, "spam", "ham"), np.digitize(t, [-0.5, 0.5])
SOFT = svmqp.SoftMargin(X, y, C=10)


def flat(*problems):
    return " ".join(explain(*problems).text(200).split())


@pytest.mark.parametrize(
    ("formula", "text", "latex"),
    [
        ("a - (b - c)", "a − (b − c)", "a - (b - c)"),
        ("1/2*norm(w)**2", "½‖w‖²", r"\frac{1}{2} \|w\|^{2}"),
        ("(a + b)**2/(2*λ)", "(a + b)²/(2λ)", r"\frac{(a + b)^{2}}{2 \lambda}"),
        ("(C/n)*sum(ζ[i] + 1 for i in I)", "(C/n) Σᵢ (ζᵢ + 1)",
         r"\frac{C}{n} \sum_{i} (\zeta_{i} + 1)"),
        ("sum(a)*b", "(Σ a)b", r"\bigl(\sum a\bigr) b"),
        ("-γ*(x @ z) <= 2*3", "−γ(x·z) ≤ 2 × 3", r"-\gamma (x \cdot z) \le 2 \times 3"),
        ("(-a)**2 - -b", "(−a)² − (−b)", "(-a)^{2} - (-b)"),
        ("α_plus[i]*1e-07", "α⁺ᵢ × 1e-07", r"\alpha^{+}_{i} \times 10^{-7}"),
        ("'my_t' >= abs(b)", "my_t ≥ |b|", r"\text{my}{\_}\text{t} \ge |b|"),
    ],
)  # fmt: skip
def test_a_formula_keeps_its_meaning_on_the_page(formula, text, latex):
    assert (Text()(formula), Latex(mathjax_text)(formula)) == (text, latex)


def test_sums_and_quotients_are_tidied():
    assert Text()(total("a", "-(b - (c + 0))")) == "a − b + c"
    assert Text()(monomial("1/(4*(λ/(2*n)))")) == "n/(2λ)"


def test_the_soft_margin_reads_as_in_a_textbook():
    text = flat(SOFT)
    for line in (
        "yᵢ is +1 for class 'spam', and −1 for 'ham'. with C = 10",
        "Primal minimise ½‖w‖² + C Σᵢ ζᵢ subject to yᵢf(xᵢ) ≥ 1 − ζᵢ (margin) ζᵢ ≥ 0 (slack)",
        "Lagrangian L = ½‖w‖² + C Σᵢ ζᵢ − Σᵢ αᵢ(yᵢf(xᵢ) − 1 + ζᵢ) − Σᵢ μᵢζᵢ",
        "Dual maximise Σᵢ αᵢ − ½ ΣᵢΣⱼ αᵢαⱼyᵢyⱼ(xᵢ·xⱼ) subject to 0 ≤ αᵢ ≤ C Σᵢ αᵢyᵢ = 0",
        "KKT conditions stationarity w = Σᵢ αᵢyᵢxᵢ αᵢ + μᵢ = C",
        "b = w·xᵢ − yᵢ if 0 < αᵢ < C",
    ):
        assert line in text
    assert text == flat(svmqp.solve(SOFT)) == flat(svmqp.primal(SOFT)) == flat(svmqp.dual(SOFT))
    assert str(pickle.loads(pickle.dumps(explain(SOFT)))) == str(explain(SOFT))


def test_a_convention_is_stated_as_its_text_has_it():
    text = flat(SOFT.replace(C=Pegasos(0.1)))
    assert "(λ/2)‖w‖² + (1/n) Σᵢ ζᵢ" in text
    assert "with C = 0.5. Its α and its objective are these divided by 0.1." in text


@pytest.mark.parametrize("width", [80, 120])
def test_several_stand_side_by_side_within_the_width(width):
    explanation = explain(SOFT, svmqp.NuMargin(X, y), svmqp.CrammerSinger(X, grades))
    lines = explanation.text(width).splitlines()
    assert max(map(len, lines)) <= width
    assert any("0 ≤ αᵢ ≤ C" in line and "0 ≤ αᵢ ≤ 1" in line for line in lines)
    assert any("CrammerSinger" in line for line in lines)


@pytest.mark.parametrize(("scheme", "words"), [("ovo", "each pair of"), ("ovr", "for the rest")])
def test_many_classes_say_how_they_are_split(scheme, words):
    many = svmqp.ManyClasses(svmqp.SoftMargin, X, grades, multi_class=scheme, class_weight={2: 3})
    assert "The 3 classes give 3 machines" in (text := flat(many))
    assert words in text
    assert "0 ≤ αᵢ ≤ Csᵢ" in text


def test_a_variant_shows_its_terms_and_the_shape_of_its_dual():
    variant = variants.svm_plus(SOFT, X[:, :2], gamma=3, kernel=RBF(1))
    text, qp = flat(variant), svmqp.matrices(variant)
    assert "½‖w‖² + C Σᵢ ζᵢ + 1.5 ‖w_g‖²" in text
    assert "ζ = g(Z₁) (correction)" in text
    assert f"β has {len(qp.q)} entries" in text
    assert f"E states {len(qp.b)} equalities" in text


def test_a_replaced_constraint_is_gone_and_a_problem_that_is_no_qp_says_so():
    text = flat(variants.robust(SOFT))
    assert "y ∘ f(X) − shift ≥ 1 − ζ (margin)" in text
    assert "yᵢf(xᵢ)" not in text
    assert "maximise" not in text
    assert "The constraint 'shift' is not piecewise linear" in text


def test_an_extended_problem_in_either_form():
    p, d = svmqp.primal(SOFT), svmqp.dual(SOFT)
    z = cp.Variable(name="z", nonneg=True)
    text = flat(p.extend({"first": p.w[0] + z >= 1}, cost=2 * z))
    assert "− u₁(w₀ + z − 1) − u₂z" in text
    assert "Σ α ≤ 5 (budget)" in flat(d.extend({"budget": cp.sum(d.alpha) <= 5}))
    assert "C = 1" not in flat(svmqp.primal(SOFT, C=cp.Parameter(name="C", value=3)))


def test_a_variants_arrays_keep_their_names():
    def change(p, income, A):
        return p.extend([income @ p.scores <= 1, A @ p.w >= 0])

    variant = svmqp.Variant(SOFT, change, {"A": np.eye(3)[:2]}, {"income": t})
    assert "income·f(X) ≤ 1 (extra0) Aw ≥ 0 (extra1)" in flat(variant)
    assert flat(svmqp.dual(variant)) == flat(variant)


def test_a_noun_that_states_only_its_dual():
    @dataclasses.dataclass(frozen=True, eq=False, repr=False)
    class Tube(Regressor):
        slacks = svmqp.Regression.slacks

        def dual_qp(self, number):
            return self.tube_qp(number, 0.1, np.zeros(1))

    assert "Tube has no primal builder" in (text := flat(Tube(X, t)))
    assert "β has 40 entries: all in a box. E states 1 equality." in text


def test_a_users_own_noun():
    @dataclasses.dataclass(frozen=True, eq=False, repr=False)
    class Ridge(Regressor):
        def slacks(self, scores, level):
            return self.y - scores

    @primal_of(Ridge)
    def ridge(svm, p):
        return Terms(p.half_norm + svm.C * cp.sum_squares(svm.y - p.f()), {})

    text = flat(Ridge(X, t, C=4, kernel=RBF(1)))
    assert "minimise ½‖w‖² + 4‖y − f(X)‖²" in text
    assert "β has 20 entries: all free" in text


def test_a_printed_problem():
    assert str(svmqp.primal(SOFT)).splitlines()[1:] == [
        "  minimise    ½‖w‖² + 10 Σ ζ",
        "  subject to  y ∘ f(X) ≥ 1 − ζ   (margin)",
        "              ζ ≥ 0   (slack)",
    ]
    assert "Σ α − ½‖Xᵀ(y ∘ α)‖²" in str(svmqp.dual(SOFT))


@pytest.mark.parametrize(
    ("term", "text"),
    [
        (lambda p: cp.sum(cp.pos(cp.abs(p.f(X[:5])) - 0.1)), "Σ max(|f(Z₁)| − 0.1, 0)"),
        (lambda p: 1 - (p.w[1] - p.b) / 4, "1 − (w₁ − b)/4"),
        (lambda p: -2 * cp.norm(p.w[1:], "inf"), "−2‖w[1:]‖_∞"),
        (lambda p: np.array([1, 2, 3]) @ p.w, "(1, 2, 3)·w"),
        (lambda p: p.b - p.scores, "b − f(X)"),
        (lambda p: cp.huber(p.zeta, 2), "huber(ζ, 2)"),
        (lambda p: cp.quad_form(p.w, np.diag([1, 2, 3])), "wᵀA₁w"),
        (lambda p: cp.sum_squares(p.w) / 3, "‖w‖²/3"),
        (lambda p: sum(p.zeta[i] for i in range(20)) + p.b, "ζ₀ + ζ₁ + … + ζ₁₉ + b"),
        (lambda p: cp.Variable(name="zeta") - p.zeta, "zeta − ζ"),
    ],
)
def test_a_users_term(term, text):
    p = svmqp.primal(SOFT)
    written = term(p)
    assert Text()(Transcript(p).formula(written)) == text


def test_users_names_stay_text():
    name = "\\input{x} 50% $a_b$ \x1b[2J"
    svm = svmqp.SoftMargin(X, np.where(t > 0, name, "b"))
    explanation = explain(svmqp.Variant(svm, lambda p: p.extend({name: p.b <= 1}), name=name))
    assert "\x1b" not in str(explanation)
    for latex in (explanation.latex, explanation._repr_latex_()):
        bare = re.sub(r"\\[\\{}$%]", "", latex)
        assert r"\input" not in latex
        assert "%" not in bare
        assert (bare.count("{"), bare.count("$") % 2) == (bare.count("}"), 0)
    assert explanation.latex.isascii()


def test_it_prints_under_any_code_page(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    text = str(explain(SOFT, svmqp.CrammerSinger(X, grades), svmqp.Quantile(X, t)))
    assert text.isascii()
    assert "\\" not in text


@pytest.mark.parametrize("given", [(), ("soft",), (SOFT, cp.Problem(cp.Minimize(0)))])
def test_what_is_no_svm_is_refused(given):
    with pytest.raises(svmqp.InputError, match="SoftMargin"):
        explain(*given)


def test_a_noun_is_explained_without_cvxpy():
    script = (
        "import sys; from svmqp.cli import main; main(['explain', '--svm', 'svdd']);"
        "assert 'cvxpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
