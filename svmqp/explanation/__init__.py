"""The mathematics of a problem, on the page."""
