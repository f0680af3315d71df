"""Measuring transcripts against references.

`runs` transcribes a test set with one of the `transcribers`, and writes to a `result_directory`. `inputs`
reads transcripts that exist already. A `comparison` scores them with the `metrics` and runs `diagnostics`,
and `report` shows it. `combining` merges several systems' transcripts into one.
"""
