"""The kernel for priors with a point mass at zero, and its blocks."""
