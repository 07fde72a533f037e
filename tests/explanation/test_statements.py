"""Every printed formula is evaluated at a backend's optimum of the builder's primal."""

import ast
import dataclasses
import itertools
from collections import defaultdict

import numpy as np
import pytest

import svmqp
from svmqp import conventions, kernels, losses
from svmqp.explanation import explain
from svmqp.notation import total
from svmqp.registry import NOUNS

COUNT, TOL, CLEAR = 12, 2e-5, 1e-3
rng = np.random.default_rng(5)
X = rng.normal(size=(COUNT, 2))
t = X[:, 0] + 0.8 * rng.normal(size=COUNT) + 0.3
y, grades = np.where(t > 0, "yes", "no"), np.digitize(t, np.quantile(t, [0.35, 0.7]))
weights = rng.uniform(0.5, 2, COUNT)
PAIRS = svmqp.pairs_from(grades)[::3]
RBF = kernels.RBF(gamma=0.7)
WEIGHTED = {"sample_weight": weights, "kernel": RBF}
INTERCEPTS = [
    {},
    {"intercept_mode": "none"},
    {"intercept_mode": "penalized", "intercept_scaling": 1.7},
]


@dataclasses.dataclass(frozen=True)
class Lopsided(losses.Loss):
    conjugate = losses.Conjugate(-0.25, 1.5, 0.4)

    def __call__(self, r):
        return self.conjugate.loss(r)


@dataclasses.dataclass(frozen=True)
class Thirds(conventions.Convention):
    formula = "‖w‖²/3 + (20/n) Σζ"

    def coefficients(self, n):
        return 1 / 3, 20 / n


LOSSES = [
    losses.Hinge(),
    losses.SquaredHinge(),
    losses.HuberHinge(0.6),
    losses.Pinball(0.3),
    losses.LeastSquares(),
    losses.Logistic(),
    Lopsided(),
]
CONVENTIONS = [
    conventions.Unhalved(3),
    conventions.MeanLoss(40),
    conventions.Lambda(0.02),
    conventions.Pegasos(0.04),
    conventions.InverseC(0.3),
    Thirds(),
]


def soft_margins():
    for loss, intercept in zip(LOSSES, itertools.cycle(INTERCEPTS[1:])):
        yield svmqp.SoftMargin(X, y, C=2.5, loss=loss)
        yield svmqp.SoftMargin(X, y, C=CONVENTIONS[3], loss=loss, **WEIGHTED)
        yield svmqp.SoftMargin(X, y, C=CONVENTIONS[1], loss=loss, penalty="l1", **intercept)
    for C in CONVENTIONS:
        yield svmqp.SoftMargin(X, y, C=C, class_weight={"no": 2}, **WEIGHTED, **INTERCEPTS[2])
    yield svmqp.SoftMargin(X, y, C=2.5, penalty="l1", sample_weight=weights)
    yield svmqp.SoftMargin(X, y, C=0.3, penalty="l1", **INTERCEPTS[2])
    yield svmqp.SoftMargin(X, y, C=2.5, kernel=kernels.Polynomial(2, gamma=0.5, coef0=1.5))
    yield svmqp.SoftMargin(X, y, C=2.5, kernel=kernels.Laplacian(0.4), **INTERCEPTS[1])


def other_nouns():
    for intercept in INTERCEPTS:
        yield svmqp.HardMargin(X, y, kernel=RBF, **intercept)
        yield svmqp.CrammerSinger(X, grades, C=2.5, **WEIGHTED, **intercept)
        yield svmqp.WestonWatkins(X, grades, C=2.5, **intercept)
        yield svmqp.Regression(X, t, C=2.5, epsilon=0.2, squared=True, **WEIGHTED, **intercept)
    for more in ({}, WEIGHTED):
        yield svmqp.NuMargin(X, y, nu=0.62, **more)
        yield svmqp.Regression(X, t, C=2.5, epsilon=0.2, **more)
        yield svmqp.NuRegression(X, t, C=2.5, nu=0.45, **more)
        yield svmqp.Quantile(X, t, C=2.5, tau=0.7, **more)
        yield svmqp.OneClass(X + 3, nu=0.45, **more)
        yield svmqp.SVDD(X, nu=0.45, **more)
        yield svmqp.Ordinal(X, grades, C=2.5, **more)
    yield svmqp.Ranking(X, PAIRS, C=2.5)
    yield svmqp.Ranking(X, PAIRS, kernel=RBF, sample_weight=rng.uniform(0.5, 2, len(PAIRS)))


PROBLEMS = [*soft_margins(), *other_nouns()]


class Each:
    """A function with a subscript."""

    def __init__(self, function):
        self.function = function

    def __getitem__(self, k):
        return lambda x: self.function(x)[k]


def by_pair(values):
    table = np.zeros((COUNT, COUNT))
    table[tuple(PAIRS.T)] = values
    return table


def by_class(values):
    """The builders leave out each row's own class."""
    table = np.zeros((COUNT, 3))
    table[grades[:, None] != np.arange(3)] = values.ravel()
    return table


def letters_at_optimum(svm):
    """What each letter stands for, read from the builder's own variables and multipliers."""
    p = svmqp.primal(svm)
    p.solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    parts, features = p.formulation.parts, p.formulation.products.args[0].value
    row_of = {tuple(row): at for at, row in enumerate(svm.X)}
    scores, w, b = p.scores.value, p.w.value.T, p.b.value
    price = defaultdict(float, {name: c.dual_value for name, c in p.named_constraints.items()})
    loss, alpha = svm.setting("loss"), price["margin"]
    named = {
        **{name: getattr(np, name) for name in ("exp", "log", "sign", "tanh")},
        "norm": np.linalg.norm,
        "I": range(COUNT),
        "classes": range(2 if svm.is_ordinal else 3),
        "pairs": PAIRS,
        "x": svm.X,
        "y": svm.targets,
        "s": svm.weights,
        "K": svm.kernel(svm.X),
        "φ": lambda x: features[row_of[tuple(x)]],
        "f": lambda x: scores[row_of[tuple(x)]],
        "w": w,
        "b": b,
        "ζ": p.zeta.value if hasattr(p, "zeta") else None,
        "α": alpha,
        "μ": price["slack"],
        "h": lambda z: loss(np.abs([z]))[0],
        "H": lambda a: loss.dual_term(np.array([a]))[0],
        "loss": lambda z: loss(np.array([z]))[0],
        "conjugate": lambda a: a - loss.dual_term(a),
        **{
            letter: parts[name].value
            for letter, name in {"ρ": "rho", "ε": "epsilon"}.items()
            if name in parts
        },
    }
    above, below = price["above"], price["below"]
    if isinstance(svm, svmqp.Quantile):
        named |= {"μ_plus": above, "μ_minus": below, "α": svm.tau * above + (svm.tau - 1) * below}
    elif svm.task == "regression":
        named |= {"α_plus": above, "α_minus": below, "α": above - below}
    elif isinstance(loss, losses.Pinball):
        named |= {
            "μ_plus": alpha,
            "μ_minus": price["beyond"],
            "α": alpha - loss.tau * price["beyond"],
        }
    elif isinstance(loss, losses.Logistic):
        named |= {"m": 1 - p.zeta.value}
    elif svm.is_sphere:
        named |= {"R2": w @ w - 2 * b}
    elif svm.is_ordinal:
        named |= {"y": svm.sides, "b": parts["thresholds"].value}
    elif svm.task == "ranking":
        named |= {letter: by_pair(named[letter]) for letter in "ζαμ"}
        named |= {"s": by_pair(svm.sample_weight)}
    elif svm.outputs:
        named |= {letter: by_class(named[letter]) for letter in "ζαμ" if named[letter].ndim == 2}
        named |= {"f": Each(named["f"])}
    if svm.outputs or svm.is_ordinal or svm.task == "ranking":
        named["β"] = svmqp.recover(p, polish=False).alpha
    return named, p.value


class Loosened(ast.NodeTransformer):
    """Comparisons to within rounding. A strict one must hold clearly."""

    def visit_Compare(self, node):
        self.generic_visit(node)
        sides = [ast.unparse(side) for side in (node.left, *node.comparators)]
        tests = {
            ast.Eq: "abs({}).max() <= TOL",
            ast.NotEq: "abs({}) > CLEAR",
            ast.LtE: "{} <= TOL",
            ast.GtE: "{} >= -TOL",
            ast.Lt: "{} < -CLEAR",
            ast.Gt: "{} > CLEAR",
        }
        written = [
            tests[type(sign)].format(f"array(({left}) - ({right}))")
            for sign, left, right in zip(node.ops, sides, sides[1:], strict=False)
        ]
        return ast.parse(" and ".join(written), mode="eval").body


def compiled(formula):
    tree = Loosened().visit(ast.parse(formula or "True", mode="eval"))
    return compile(ast.unparse(tree), formula, "eval")


def free_names(node, bound=frozenset()):
    if isinstance(node, ast.GeneratorExp):
        bound |= {
            n.id for loop in node.generators for n in ast.walk(loop.target) if hasattr(n, "id")
        }
    own = {node.id} - bound if isinstance(node, ast.Name) else set()
    return own.union(*(free_names(child, bound) for child in ast.iter_child_nodes(node)))


def cases(line, named, svm):
    """The line's truth at each value of its free indices that meets its condition."""
    formula = line.formula.replace("(x)", "(x[i])").replace("(x ", "(x[i] ")
    formula = formula.replace("@ x ", "@ x[i] ").removesuffix("@ x") + "@ x[i]" * formula.endswith(
        "@ x"
    )
    is_l1 = svm.setting("penalty") == "l1" and "K[" not in formula
    ranges = {"i": range(COUNT), "j": range(2 if is_l1 else COUNT), "k": named["classes"]}
    ranges["t"] = [0.2, 0.5, 0.9]
    free = sorted(free_names(ast.parse(f"{formula}, {line.when}")) & ranges.keys())
    values = itertools.product(*map(ranges.get, free))
    if svm.task == "ranking" and free == ["i", "j"]:
        values = PAIRS
    test, condition = compiled(formula), compiled(line.when)
    for value in values:
        scope = named | dict(zip(free, value, strict=True))
        if eval(condition, scope):
            yield bool(eval(test, scope))


@pytest.mark.filterwarnings("ignore::svmqp.errors.NotOptimalWarning")
@pytest.mark.parametrize("svm", PROBLEMS, ids=lambda svm: explain(svm).statements[0].title)
def test_the_statement_holds_at_the_builders_optimum(svm):
    (statement,) = explain(svm).statements
    named, optimum = letters_at_optimum(svm)
    named |= {"TOL": TOL, "CLEAR": CLEAR, "array": np.array, **statement.values}
    for formula in (total(*statement.costs), statement.lagrangian, total(*statement.gains)):
        assert eval(compiled(formula), named) == pytest.approx(optimum, abs=TOL), formula
    sections = statement.sections()
    del sections["Primal"]["minimise"], sections["Dual"]["maximise"], sections["Lagrangian"][""]
    for heading, groups in sections.items():
        for line in (line for lines in groups.values() for line in lines if line.formula):
            truths = list(cases(line, named, svm))
            assert all(truths), (heading, line)
            # Only the L1 penalty's pairs of lines, for zeros and for the rest, may be idle.
            assert truths or svm.setting("penalty") == "l1", (heading, line)
    stated = {constraint.name for constraint in statement.constraints}
    if not isinstance(svm.setting("loss"), Lopsided):
        assert stated == svmqp.primal(svm).named_constraints.keys() - {"centre"}


@pytest.mark.parametrize("svm", PROBLEMS, ids=lambda svm: explain(svm).statements[0].title)
def test_the_duals_box_is_the_solvers(svm):
    """The optimum alone would not show a box that is too wide."""
    if svm.qp is None:
        assert explain(svm).statements[0].dual_constraints
        return
    (statement,), qp = explain(svm).statements, svm.qp
    ends = [svm.coefficients(qp.per_row(end)) * svm.objective_scale for end in (qp.lower, qp.upper)]
    lower, upper = np.minimum(*ends), np.maximum(*ends)
    box = [line.formula for line in statement.dual_constraints if "sum" not in line.formula]
    named = {"TOL": 1e-9, "array": np.array, "s": svm.weights, "i": 3, **statement.values}
    for alpha in np.clip([lower[3] - 1e-6, lower[3], upper[3], upper[3] + 1e-6], -1e6, 1e6):
        is_inside = all(eval(compiled(each), named | {"α": {3: alpha}}) for each in box)
        assert is_inside == (lower[3] <= alpha <= upper[3])


def test_every_built_in_noun_and_setting_is_tried():
    built_in = {kind for kind in NOUNS.values() if kind.__module__.startswith("svmqp.")}
    assert built_in <= set(map(type, PROBLEMS))
    settings = [(svm, item) for svm in PROBLEMS for item in dataclasses.fields(svm) if item.init]
    tried = {
        item.name for svm, item in settings if repr(getattr(svm, item.name)) != repr(item.default)
    }
    # These change only the rows and the labels that a statement is about.
    assert {item.name for _, item in settings} - tried <= {"preparation", "order"}


def test_the_sigmoid_kernels_formula():
    kernel = kernels.Sigmoid(gamma=0.3, coef0=-0.2)
    (statement,) = explain(svmqp.SoftMargin(X, y, kernel=kernel)).statements
    formula = statement.definitions[1].formula.rpartition("==")[2]
    value = eval(formula, {"tanh": np.tanh, "x": X, "i": 0, "j": 1, **statement.values})
    assert value == pytest.approx(kernel(X)[0, 1])
