"""Annealed variational inference, for thousands of traits."""
