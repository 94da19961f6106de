"""The Gaussian process, pair by pair, from its definition."""

import numpy as np
from scipy import integrate, stats

from mtml._members.process.covariance import TREND, TURNING


def drift(s, t):
    """A random walk, a line, and the integral of another walk."""
    s, t = max(s, 0), max(t, 0)
    turning = integrate.fixed_quad(lambda u: (s - u) * (t - u), 0, min(s, t))[0]
    return min(s, t) + TREND * s * t + TURNING * turning


def covariance(c, a, b):
    K = np.zeros((len(a.task), len(b.task)))
    for i, j in np.ndindex(K.shape):
        r = np.sqrt(3 * np.sum(c.metric * (a.smooth[i] - b.smooth[j]) ** 2))
        smooth = (1 + r) * np.exp(-r)
        past = drift(a.time[i], b.time[j])
        products = a.linear[i] * b.linear[j]
        is_same = (a.levels[i] == b.levels[j]) & (a.levels[i] >= 0)
        total = c.constant + products @ c.slopes + c.function * smooth + c.drift * past
        total = total + is_same @ c.effects
        if a.task[i] == b.task[j]:
            specific = c.level + products[: len(c.task_slopes)] @ c.task_slopes
            specific = specific + c.task_function * smooth + c.task_drift * past
            total = total + c.deviation[a.task[i]] * specific
        K[i, j] = total[0]
    return K


def negative_log_likelihood(c, inputs, working):
    """Less its constant."""
    K = covariance(c, inputs, inputs) + np.diag(working.noise(c.noise[inputs.task]))
    value = -stats.multivariate_normal(cov=K).logpdf(working.z.T).sum()
    return value - working.z.size * np.log(2 * np.pi) / 2


def posterior(c, inputs, z, noise, queries):
    """The mean and the variance."""
    K = covariance(c, inputs, inputs) + np.diag(noise)
    cross = covariance(c, queries, inputs)
    explained = cross @ np.linalg.solve(K, cross.T)
    return cross @ np.linalg.solve(K, z), np.diag(covariance(c, queries, queries) - explained)
