"""What an exact optimum gives: its path in C, leave-one-out scores, and gradients."""
