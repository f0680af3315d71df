"""Contextual biasing with hotwords."""
