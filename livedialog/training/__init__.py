"""Fits and evaluates classifiers on labelled conversations. Only training imports it."""
