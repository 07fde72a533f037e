"""Jobs of every shape, drawn at random, against the faster of scikit-learn and its intelex."""
