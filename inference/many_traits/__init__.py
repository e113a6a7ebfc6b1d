"""Fitting many traits at once."""
