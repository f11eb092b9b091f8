"""Puts channels on one clock: device clocks, offsets and drift."""
