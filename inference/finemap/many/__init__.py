"""Many loci or traits, side by side."""
