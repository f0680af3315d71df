"""Post-processors that rewrite or regroup timed words."""
