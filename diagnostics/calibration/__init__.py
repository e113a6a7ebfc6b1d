"""Whether probabilities, error rates and posteriors mean what they say."""
