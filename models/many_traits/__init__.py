"""Priors for a matrix of effects, variants by traits."""
