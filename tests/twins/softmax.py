import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax


def chances(Z, w):
    """The chance that each row picks each other one."""
    distances = cdist(Z, Z, "sqeuclidean") + np.diag(np.full(len(Z), np.inf))
    return softmax(np.log(w) - distances, axis=1)


def means_and_gradient(Z, worth, w, slopes):
    """Each row's mean ``worth[i, j]`` under its picks, and the gradient of ``slopes @ means``."""
    P = chances(Z, w)
    means = (P * worth).sum(axis=1)
    W = slopes[:, None] * P * (means[:, None] - worth)
    W = W + W.T
    return means, 2 * (np.diag(W.sum(axis=1)) - W) @ (Z - Z.mean(axis=0))
