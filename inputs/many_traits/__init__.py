"""Studies with a matrix of traits."""
