"""What a statistician would run on grouped tables. Each peer gives a number, or a probability."""

from collections.abc import Iterator

import catboost
import gpboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression

from .peers import REGRESSORS, as_numbers, with_tasks
from .tables import Part

MANY_LEVELS = 30  # past this, the mixed models take a column of categories as a random effect


def _answer(model: object, X: object, are_numbers: bool) -> np.ndarray:
    return model.predict(X) if are_numbers else model.predict_proba(X)[:, 1]


def _pooled(train: Part, test: Part, are_numbers: bool) -> Iterator[tuple[str, np.ndarray]]:
    X, X_test = with_tasks(*as_numbers(train, test, scaled=True))
    kind = "Regressor" if are_numbers else "Classifier"
    models = {"linear": REGRESSORS["ridge"]() if are_numbers else LogisticRegression(max_iter=500)}
    for name, trees in {"forest": "RandomForest", "extra trees": "ExtraTrees"}.items():
        models[name] = getattr(ensemble, trees + kind)(200, min_samples_leaf=3, random_state=0)
    models["LightGBM"] = getattr(lightgbm, f"LGBM{kind}")(
        n_estimators=200,
        learning_rate=0.04,
        num_leaves=15,
        min_child_samples=10,
        n_jobs=1,
        verbose=-1,
    )
    for name, model in models.items():
        yield name, _answer(model.fit(X, train.y), X_test, are_numbers)


def _catboost(train: Part, test: Part, are_numbers: bool) -> np.ndarray:
    words = [*train.X.select_dtypes("category"), "task"]
    X, X_test = (
        part.X.assign(task=part.task)
        .astype(dict.fromkeys(words, str))
        .fillna(dict.fromkeys(words, ""))
        for part in (train, test)
    )
    make = catboost.CatBoostRegressor if are_numbers else catboost.CatBoostClassifier
    model = make(cat_features=words, verbose=0, thread_count=1, allow_writing_files=False)
    return _answer(model.fit(X, train.y), X_test, are_numbers)


def _with_random_effects(
    train: Part, test: Part, are_numbers: bool, groups: list[np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    """A generalised linear mixed model, and boosted trees with the same random intercepts."""
    many = [
        name for name in train.X.select_dtypes("category") if train.X[name].nunique() > MANY_LEVELS
    ]
    levels = [
        pd.DataFrame({"task": part.task, **{name: part.X[name].to_numpy() for name in many}})
        for part in (train, test)
    ]
    for frame, subjects in zip(levels, groups, strict=False):
        frame["subject"] = subjects
    levels = [frame.to_numpy().astype(str) for frame in levels]
    fixed = (Part(part.X.drop(columns=many), part.y, part.task) for part in (train, test))
    X, X_test = (np.column_stack([np.ones(len(p.y)), p.X]) for p in as_numbers(*fixed, scaled=True))

    def effects() -> gpboost.GPModel:
        likelihood = "gaussian" if are_numbers else "bernoulli_logit"
        return gpboost.GPModel(group_data=levels[0], likelihood=likelihood, num_parallel_threads=1)

    # It needs columns of full rank, and a flag of a few rows would part the classes.
    common = np.flatnonzero(np.count_nonzero(X, axis=0) >= 10)
    kept = common[np.abs(np.linalg.qr(X[:, common], mode="r").diagonal()) > 1e-6]
    mixed = effects()
    mixed.fit(train.y, X[:, kept])
    yield "mixed model", mixed.predict(group_data_pred=levels[1], X_pred=X_test[:, kept])["mu"]
    settings = {
        "learning_rate": 0.03 if are_numbers else 0.2,
        "max_depth": 3,
        "min_data_in_leaf": 10,
        "verbose": -1,
        "num_threads": 1,
    }
    # Its step is in the unit of y, so numbers are standardised.
    centre, scale = (train.y.mean(), train.y.std()) if are_numbers else (0, 1)
    rows = gpboost.Dataset(X, (train.y - centre) / scale)
    boosted = gpboost.train(settings, rows, gp_model=effects(), num_boost_round=100)
    yield (
        "GPBoost",
        centre + scale * boosted.predict(X_test, group_data_pred=levels[1])["response_mean"],
    )


def predictions(
    train: Part, test: Part, are_numbers: bool, groups: list[np.ndarray]
) -> dict[str, np.ndarray]:
    """``groups`` holds the subjects of both parts, or nothing."""
    found = dict(_pooled(train, test, are_numbers))
    found["CatBoost"] = _catboost(train, test, are_numbers)
    return found | dict(_with_random_effects(train, test, are_numbers, groups))
