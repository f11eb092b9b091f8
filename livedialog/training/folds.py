"""Deals groups of examples into folds for cross-validation."""

import numpy as np

from livedialog.arrays import Ints

FOLDS = 5


def deal_folds(group: Ints, seed: int, label: Ints | None = None, folds: int = FOLDS) -> Ints:
    """Each group's fold, given each example's group: the fold where its classes are scarcest."""
    label = np.zeros_like(group) if label is None else label
    sizes = np.zeros((group.max() + 1, label.max() + 1))
    np.add.at(sizes, (group, label), 1 / np.bincount(label)[label])
    filled, fold = np.zeros((folds, sizes.shape[1])), np.zeros(len(sizes), np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    for index in shuffled[np.argsort(-sizes.max(axis=1)[shuffled], kind="stable")]:
        fold[index] = (filled @ sizes[index] + 1e-9 * filled.sum(axis=1)).argmin()
        filled[fold[index]] += sizes[index]
    return np.unique(fold, return_inverse=True)[1]
