# Usage: Rscript atlasqtl.R GENOTYPES.tsv PHENOTYPES.tsv ITERATIONS PPI.bin
# Prints the CPU seconds of a fit with that many iterations at most, and how many it took.
arguments <- commandArgs(trailingOnly = TRUE)
X <- as.matrix(read.delim(arguments[1], row.names = 1)) + 0
Y <- as.matrix(read.delim(arguments[2], row.names = 1))
time <- system.time(fit <- suppressWarnings(
  atlasqtl::atlasqtl(Y, X, p0 = c(2, 10), maxit = as.integer(arguments[3]), user_seed = 1, verbose = 0)
))
ppi <- matrix(0, ncol(X), ncol(Y), dimnames = list(colnames(X), NULL))
ppi[rownames(fit$gam_vb), ] <- fit$gam_vb
writeBin(as.vector(t(ppi)), arguments[4])
cat(time[["user.self"]] + time[["sys.self"]], fit$it, "\n")
