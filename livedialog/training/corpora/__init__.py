"""Reads many labelled recordings at once, to train and evaluate models."""
