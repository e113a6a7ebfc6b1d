"""Relatives, ancestry and polygenic traits: the linear algebra of a mixed model, outside the samplers."""
