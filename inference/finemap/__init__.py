"""Fine-mapping: the posterior over small models of a locus, its credible sets, and many loci side by side."""
