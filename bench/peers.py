"""What people would use in place of the predictors: each model for each task, and pooled."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR

from .tables import Part

CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "logistic": lambda: LogisticRegression(max_iter=500),
    "SVC": lambda: SVC(C=10),
    "forest": lambda: ensemble.RandomForestClassifier(random_state=0),
    "boosting": lambda: ensemble.HistGradientBoostingClassifier(early_stopping=False),
}
REGRESSORS: dict[str, Callable[[], Any]] = {
    "ridge": lambda: RidgeCV(np.logspace(-3, 4, 15)),
    "SVR": lambda: TransformedTargetRegressor(SVR(), transformer=StandardScaler()),
    "SVR, C=10": lambda: TransformedTargetRegressor(SVR(C=10), transformer=StandardScaler()),
    "forest": lambda: ensemble.RandomForestRegressor(random_state=0),
    "boosting": lambda: ensemble.HistGradientBoostingRegressor(early_stopping=False),
}


def as_numbers(train: Part, test: Part, scaled: bool) -> list[Part]:
    """Categories one-hot, gaps filled and flagged, and numbers z-scored if asked."""
    frames = [pd.DataFrame(part.X).rename(columns=str) for part in (train, test)]
    numeric = list(frames[0].select_dtypes(["number", "bool"]))
    words = [name for name in frames[0] if name not in numeric]
    frames = [frame.astype(dict.fromkeys(words, str)) for frame in frames]
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True), numeric),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), words),
    ).fit(frames[0])
    matrices = [encoder.transform(frame) for frame in frames]
    if scaled:
        scaler = StandardScaler().fit(matrices[0][:, : len(numeric)]) if numeric else None
        for X in matrices if scaler else ():
            X[:, : len(numeric)] = scaler.transform(X[:, : len(numeric)])
    return [Part(X, part.y, part.task) for X, part in zip(matrices, (train, test), strict=True)]


def with_tasks(train: Part, test: Part) -> list[np.ndarray]:
    ids = np.unique(train.task)
    return [np.hstack([part.X, part.task[:, None] == ids]) for part in (train, test)]


def each_task(make: Callable[[], Any], train: Part, test: Part) -> np.ndarray:
    predicted = np.empty_like(test.y)
    for task in np.unique(test.task):
        own = train[train.task == task]
        is_constant = make in CLASSIFIERS.values() and len(set(own.y)) == 1
        model = (DummyClassifier if is_constant else make)().fit(own.X, own.y)
        predicted[test.task == task] = model.predict(test.X[test.task == task])
    return predicted


def mixed_effects(train: Part, test: Part) -> np.ndarray:
    """A linear model with a random intercept for each task, by REML."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    X, X_test = (np.column_stack([np.ones(len(part.y)), part.X]) for part in (train, test))
    basis = linalg.orth(X.T, rcond=1e-6)  # it needs columns of full rank
    fit = MixedLM(train.y / train.y.std(), X @ basis, train.task).fit(method="powell")
    errors = pd.Series(train.y / train.y.std() - X @ basis @ fit.fe_params).groupby(train.task)
    ratio = float(np.ravel(fit.cov_re)[0]) / fit.scale
    levels = errors.sum() * ratio / (1 + ratio * errors.size())
    return train.y.std() * (X_test @ basis @ fit.fe_params + levels[test.task].to_numpy())


def predictions(train: Part, test: Part, are_numbers: bool) -> Iterator[tuple[str, np.ndarray]]:
    with warnings.catch_warnings(action="ignore"):
        for scaled in (True, False):
            parts = as_numbers(train, test, scaled)
            X, X_test = with_tasks(*parts)
            for name, make in (REGRESSORS if are_numbers else CLASSIFIERS).items():
                if scaled or name not in ("forest", "boosting"):  # trees ignore the scale
                    title = name if scaled else f"{name}, raw"
                    yield f"{title}, each task", each_task(make, *parts)
                    yield f"{title}, pooled", make().fit(X, train.y).predict(X_test)
            if scaled and are_numbers:
                yield "mixed effects", mixed_effects(*parts)


def pooled_logistic(train: Part, test: Part) -> tuple[np.ndarray, np.ndarray]:
    """Its classes, and its probabilities."""
    X, X_test = with_tasks(*as_numbers(train, test, scaled=True))
    with warnings.catch_warnings(action="ignore"):
        model = CLASSIFIERS["logistic"]().fit(X, train.y)
    return model.classes_, model.predict_proba(X_test)
