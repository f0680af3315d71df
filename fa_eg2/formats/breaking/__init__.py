"""Choosing where a sentence breaks into subtitle cues and lines.

`costs` gives each boundary between two words a cost, from `word_classes` and `statistics`. `layout` finds the
breaks with the lowest total cost.
"""
