"""Scoring rules, edit distances, error rates and their statistics."""
