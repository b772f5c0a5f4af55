"""From a network's scores to texts, confidences and positions."""
