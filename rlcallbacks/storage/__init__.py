"""File formats: checkpoints, weights, event files and video."""
