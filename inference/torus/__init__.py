"""TORUS (Wen 2016, Annals of Applied Statistics 10:1619): enrichment and QTL discovery. It needs no JAX."""
