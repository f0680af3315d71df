"""Converting FA-EG2's files into a model directory."""
