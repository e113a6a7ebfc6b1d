"""Gibbs kernels, vectorised across traits."""
