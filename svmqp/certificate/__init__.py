"""Judging an answer from the data alone."""

from svmqp.certificate.duality import AMBITION, BLUR, Assessment, assess, certify, refined
from svmqp.certificate.offsets import best_offsets, kkt_offsets, offset_intervals
from svmqp.certificate.record import DEFAULT_TOL, Certificate, relative_gap
from svmqp.certificate.scores import Scores, score, sharpened

__all__ = [
    "AMBITION",
    "BLUR",
    "DEFAULT_TOL",
    "Assessment",
    "Certificate",
    "Scores",
    "assess",
    "best_offsets",
    "certify",
    "kkt_offsets",
    "offset_intervals",
    "refined",
    "relative_gap",
    "score",
    "sharpened",
]
