"""Finds turn-taking styles in a corpus, and the traits that go with them."""
