"""Synthetic conversations, rooms and clocks whose truth is known."""
