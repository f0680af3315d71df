"""The model directory, and inference with the trained networks that it stores."""
