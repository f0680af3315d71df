"""The frozen pretrained encoders, one package each, and their registry."""
