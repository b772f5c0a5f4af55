"""From a config's sources to training batches."""
