"""The plain models that every estimator is set beside: nearest neighbours, and linear ones."""

import warnings

from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neighbors import KNeighborsRegressor

from .._knn.estimator import MultiTaskKNN
from .._members.features import Features
from .._warnings import gathered_warnings
from .fitting import Candidate, Fold, Predictions, plain
from .inputs import Cells

AVERAGED_NEIGHBORS = 5  # that predict a number
RIDGES = (1e-2, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4)


def nearest(fold: Fold) -> Predictions:
    if fold.train.classes is not None:
        return plain(MultiTaskKNN(n_neighbors=1))(fold)
    return plain(KNeighborsRegressor(min(AVERAGED_NEIGHBORS, fold.train.n_samples)))(fold)


def linear(fold: Fold) -> Predictions:
    model = RidgeCV(RIDGES) if fold.train.classes is None else LogisticRegression(max_iter=200)
    with warnings.catch_warnings():
        # The user did not ask for this model, and can do nothing about its remarks.
        for category in ConvergenceWarning, UserWarning:
            warnings.simplefilter("ignore", category)
        return plain(model)(fold)


def encoded(candidate: Candidate, cells: Cells | None) -> Candidate:
    """On scaled numbers, with missing values and categories as the predictors treat them.

    ``cells`` are those of the user's table, or None if the folds hold something else.
    """

    def run(fold: Fold) -> Predictions:
        sides = (fold.train, fold.test)
        if sparse.issparse(fold.train.sources[0]):
            return candidate(fold)
        if cells is None:
            with gathered_warnings(ignoring=Warning):
                found = Cells.of(fold.train)
            schema = found.schema
            train, test = found.values, Cells.of(fold.test, schema=schema).values
        else:
            schema = cells.schema
            train, test = (cells.values[data.row_numbers[:, 0]] for data in sides)
        features = Features.of(train, schema.roles, schema.sources)
        X, X_test = (features(values, features.scalings[0]) for values in (train, test))
        return candidate(fold.with_matrices(X, X_test))

    return run
