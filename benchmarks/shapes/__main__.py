"""Time the estimators on images, text, many classes and other shapes, and along each axis."""

from benchmarks.shapes.groups import GROUPS
from benchmarks.speed.__main__ import main

if __name__ == "__main__":
    main(groups=GROUPS, program="shapes")
