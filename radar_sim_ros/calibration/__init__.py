"""Fitting a sensor and its detector to measured clouds or raw captures."""
