"""Forced alignment: finding when each word of a known text is said, though the text may be inexact.

`tokens` converts the text to letters, and `peaks` does the same for the posteriors. `anchors` finds
high-confidence matches, and `viterbi` matches the letters between them. `matching` runs those two, and
`filtering` decides what was spoken. `labels` and `repetitions` revise the text from that result, `segments`
times it, `aligner` runs all of these, and `stream` feeds it from a recording.
"""
