"""The kernel for scale mixtures of normals, and its blocks."""
