"""Training the optional heads on the frozen encoders."""
