"""`svmqp verify`."""

from dataclasses import dataclass
from typing import Annotated

import svmqp
from svmqp.cli.options import (
    DataOptions,
    FormatOptions,
    Json,
    Picture,
    SvmOptions,
    argument,
    option,
)


@dataclass(frozen=True)
class VerifyOptions:
    model: Annotated[
        str | None, option("--model", "FILE", "A model of DATA: LIBSVM's, LIBLINEAR's or svmqp's.")
    ] = None
    answer: Annotated[
        str | None, option("--answer", "FILE", "JSON with α or w, and b, for the SVM stated below.")
    ] = None
    tol: Annotated[float | None, option("--tol", "NUMBER", "The relative error allowed; 1e-6.")] = (
        None
    )
    precision: Annotated[
        str | None, option("--precision", "NAME", "float32 allows for that rounding.")
    ] = None
    time_limit: Annotated[
        float | None, option("--time-limit", "SECONDS", "For each reference solve.")
    ] = None
    write_suite: Annotated[
        str | None, option("--write-suite", "FOLDER", "Write the test problems here.", "The suite")
    ] = None
    seed: Annotated[
        int | None, option("--seed", "COUNT", "Draws other data to write; 0.", "The suite")
    ] = None
    suite: Annotated[
        str | None, option("--suite", "FOLDER", "Grade the answers to this suite.", "The suite")
    ] = None
    answers: Annotated[
        str | None, option("--answers", "FOLDER", "If not the suite's answers/.", "The suite")
    ] = None


def verify(
    path: Annotated[str | None, argument("[DATA]", "The rows that the solver was given.")] = None,
    *,
    own: VerifyOptions,
    picture: Picture = None,
    as_json: Json = False,
    svm: SvmOptions,
    data: DataOptions,
    formats: FormatOptions,
) -> int:
    """Judge another solver's answer by the exact optimum.

    Exits with 0 if it is optimal, 1 if not, 2 for bad input and 3 if inconclusive.

    \b
    Examples:
      svmqp verify heart_scale --model heart_scale.model -C 1
      svmqp verify train.csv --answer answer.json -C 10 --gamma 0.5
      svmqp verify --write-suite suite --kernel linear
      svmqp verify --suite suite --precision float32
    """
    from svmqp.cli import pictures, verdicts
    from svmqp.cli.settings import refuse

    mode = verdicts.chosen_mode(path, own, svm, data, formats)
    if picture is not None and path is None:
        refuse(["plot"], "to a suite")
    pictures.check_picture(picture, path, own.model, own.answer, data.weights)
    if own.write_suite is not None:
        return verdicts.write(own.write_suite, own, svm, as_json)
    if own.suite is not None:
        return verdicts.grade(own.suite, own, as_json)
    assert path is not None
    judge = verdicts.of_model if mode == "model" else verdicts.of_answer
    verdict = judge(path, own, svm, data, formats)
    if picture is not None:
        pictures.save(svmqp.plot.violations(verdict), picture)
    return verdicts.show(verdict, as_json)
