"""The sampler for small models of one locus."""
