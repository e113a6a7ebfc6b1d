"""Priors and likelihoods as NumPyro models. Nothing here knows a sampler or a file."""
