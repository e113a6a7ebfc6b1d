"""What the verdict rests on. Each check reads a saved fit, and returns numbers and a sentence."""
