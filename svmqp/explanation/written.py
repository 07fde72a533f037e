"""The statement of a problem that only its CVXPY terms define: a variant's, or a user's noun's."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np

from svmqp.builders.derivations import Derivation
from svmqp.builders.derived_duals import DerivedForm
from svmqp.builders.primals import primal_for_derivation
from svmqp.builders.problem import stated
from svmqp.builders.transcript import Transcript
from svmqp.errors import InputError, SvmqpError
from svmqp.explanation.statement import Constraint, Line, Statement, counted, remarks
from svmqp.kernels import Linear
from svmqp.notation import parsed
from svmqp.qp import DualQP


def written_statement(svm: Any, problem: Any, textbook: Statement | None) -> Statement:
    """`problem` is `svm`'s, if it is already built, and `textbook` states its noun's own terms."""
    if problem is None or isinstance(problem.formulation, DerivedForm):
        try:
            problem = primal_for_derivation(svm)
        except InputError as error:
            if svm.qp is None:
                raise
            return _with_dual(Statement(primal_notes=remarks([error.cause])), svm.qp)
    own, writer = stated(problem), Transcript(problem)
    if own.form == "dual":
        relations = [Line(writer.relation(c), remark=name) for name, c in own.constraints.items()]
        gains = [writer.formula(problem.objective.expr)]
        relations += map(Line, writer.declared(problem.variables()))
        return Statement(gains=gains, dual_constraints=relations, dual_notes=remarks(writer.legend))
    statement = _primal(problem, writer, textbook if own.C is None else None)
    try:
        statement = _with_dual(statement, svm.qp or Derivation(problem).dual.qp)
    except SvmqpError as error:
        return replace(statement, dual_notes=remarks([error.cause]))
    scaled = f"Its maximum is the primal's minimum divided by {own.scale:.6g}."
    statement.dual_notes += remarks([scaled] * (own.scale != 1))
    return statement


def _primal(problem: Any, writer: Transcript, textbook: Statement | None) -> Statement:
    own = stated(problem)
    if textbook is None:
        statement = Statement(costs=[writer.formula(problem.objective.expr)])
        point = "x" if type(own.svm.kernel) is Linear else "φ(x)"
        if own.svm.is_sphere:
            lines = f"f(x) == R2 - norm({point} - w)**2", "R2 == norm(w)**2 - 2*b"
            statement.definitions += map(Line, (*lines, "K[i, j] == φ(x[i]) @ φ(x[j])"))
        else:
            offset = "" if own.parts["b"].is_constant() else " - b"
            each = "for each output" * bool(own.svm.outputs)
            statement.definitions.append(Line(f"f(x) == w @ {point}{offset}", remark=each))
    else:
        kept = [
            c for c in textbook.constraints if own.constraints.get(c.name) is own.written[c.name]
        ]
        costs = [*textbook.costs, *map(writer.formula, own.costs)]
        statement = Statement("", textbook.values, textbook.definitions, costs, kept)
        statement.primal_notes += textbook.primal_notes
    done = {each.name for each in statement.constraints}
    added = [
        (name, writer.relation(constraint), constraint.size > 1)
        for name, constraint in own.constraints.items()
        if name not in done and not name.startswith("weightless ")
    ]
    for variable in problem.variables():
        added += [("declared", each, variable.size > 1) for each in writer.declared([variable])]
    cones = []
    for name, relation, is_array in added:
        if isinstance(parsed(relation), ast.Compare):
            multiplier = f"u[{len(statement.constraints) - len(done) + 1}]"
            statement.constraints.append(Constraint(name, relation, multiplier, "", "", is_array))
        else:
            cones.append(Line(relation, remark=name))
    statement.primal_notes += [*cones, *remarks(writer.legend)]
    statement.definitions += remarks(
        ["A letter with no index is a whole array, and f(X) is f at every row."]
    )
    within = ", within the constraints that have no multiplier in it" * bool(cones)
    statement.stationarity = remarks([f"w, b and the other unknowns minimise L{within}."])
    return statement


def _with_dual(statement: Statement, qp: DualQP) -> Statement:
    ends = np.isfinite(qp.lower).astype(int) + np.isfinite(qp.upper)
    kinds = zip(
        np.bincount(ends, minlength=3), ("free", "bounded on one side", "in a box"), strict=True
    )
    shares = ", ".join([f"{count:,} {kind}" for count, kind in kinds if count][::-1])
    shares = shares.replace(f"{qp.size:,} ", "all ") if np.ptp(ends) == 0 else shares
    equalities = len(qp.sums) * qp.fixes_sums
    Q = "(Q + diag('ridge'))" if qp.ridge.any() else "Q"
    statement.gains = ["t @ β", f"-(1/2 * T(β) * {Q} * β)", "'constant'" if qp.constant else "0"]
    statement.dual_constraints = [Line("'lower' <= β <= 'upper'")] * bool(ends.any())
    statement.dual_constraints += [Line("E * β == e")] * bool(equalities)
    statement.dual_notes = remarks(
        [
            f"β has {counted(qp.size, 'entry', 'entries')}{f': {shares}' * bool(shares)}.",
            f"E states {counted(equalities, 'equality', 'equalities')}." * bool(equalities),
            f"The ridge is positive at {np.count_nonzero(qp.ridge):,} of them."
            * bool(qp.ridge.any()),
            "Each entry is the multiplier of a constraint, or of a piece of a cost. Q holds the "
            "inner products of their slopes in w, and in other unknowns whose squares are costs.",
        ]
    )
    statement.recovery = remarks(
        [
            "w is the sum of those slopes, each times its entry of β, over the factor of ½‖w‖².",
            "The unknowns with no penalty, such as b, follow from the multipliers of the dual's "
            "constraints.",
        ]
    )
    return statement
