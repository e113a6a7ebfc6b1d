"""MCMC kernels, built from blocks that read a prior through its NumPyro trace and never ask which it is."""
