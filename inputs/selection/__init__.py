"""Which samples and variants a study uses, and the covariates that come from its genotypes."""
