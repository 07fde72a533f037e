"""Getting to the optimum in (w, b), for explicit features."""
