"""Kernels, the driver with its stopping rule, and the results of a fit."""
