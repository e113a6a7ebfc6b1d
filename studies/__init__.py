"""Comparisons of priors and baselines, on simulated traits or by cross-validation."""
