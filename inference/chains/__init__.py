"""Running a kernel's chains until they have converged."""
