"""Showing results: tables, the HTML report, and the submission file."""
