"""Segmenting long recordings and their texts into training clips."""
