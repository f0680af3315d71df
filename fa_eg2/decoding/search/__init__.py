"""Greedy and beam searches over CTC posteriors."""
