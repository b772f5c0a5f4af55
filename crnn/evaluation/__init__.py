"""Measuring a model: metrics, and the HTML report."""
