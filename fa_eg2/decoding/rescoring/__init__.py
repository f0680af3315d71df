"""N-best rescoring, word confidence and alternatives."""
