"""The data and the recipe of the built-in `conflict` model."""
