"""Verdicts, plots and reports."""
