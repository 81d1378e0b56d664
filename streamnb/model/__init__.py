"""The maths: features, counts, scores and metrics. Nothing here does I/O."""
