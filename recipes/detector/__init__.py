"""Fits the detector's network."""
