"""Newton systems on explicit features, for the augmented Lagrangian and for the primal methods."""
