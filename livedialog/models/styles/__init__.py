"""Scores turn-taking styles live."""
