import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import mtml
from mtml import plot
from tests.samples import related_tasks

matplotlib.use("agg")
X, Y, TASK = related_tasks(3, 18)
# The first would fail to draw if it were read as maths.
SITE = np.array([r"$\nope$", "b", "c"])[TASK]
MODEL = mtml.MultiTaskLMCA(3).fit(X, Y, task=SITE)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def drawn(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return figure.axes


def test_embeddings_have_a_panel_of_points_for_each_task():
    panels = drawn(plot.embeddings(MODEL, X, Y, task=SITE))
    assert [len(ax.collections[0].get_offsets()) for ax in panels] == [18] * 3


def test_convergence_draws_the_history():
    assert_allclose(
        drawn(plot.convergence(MODEL))[0].lines[0].get_ydata(), MODEL.history_["objective"]
    )


def test_feature_usage_puts_the_planted_features_on_top():
    names = drawn(plot.feature_usage(MODEL, feature_names=list("abcdefgh")))[0].get_yticklabels()
    assert {name.get_text() for name in names[-2:]} == {"a", "b"}


def test_task_similarity_is_the_cosine_of_the_metrics():
    A, B = (MODEL.get_mahalanobis_matrix(t) for t in "bc")
    cosine = np.vdot(A, B) / np.linalg.norm(A) / np.linalg.norm(B)
    assert_allclose(drawn(plot.task_similarity(MODEL))[0].images[0].get_array()[1, 2], cosine)


@pytest.mark.parametrize("form", ["{}" + "x" * 40, "x" * 40 + "{}", "x" * 40 + "{}" + "y" * 40])
def test_long_names_are_told_apart_and_tasks_with_no_score_keep_their_line(form):
    names = [form.format(t) for t in range(5)]
    task = np.array(names)[np.append(TASK[3:], [3, 3, 4])]
    result = mtml.compare(X, Y, task=task, cv=2, estimator=Ridge())
    [ax] = drawn(plot.comparison(result))
    shown = [tick.get_text() for tick in ax.get_yticklabels()]
    assert all(str(t) in shown[t] and len(shown[t]) <= 30 for t in range(5))
    assert sorted(y for bars in ax.containers for y in bars[0].get_ydata()) == [0, 1, 2, 5]


def test_the_score_plots_draw_what_compare_found():
    result = mtml.compare(X, Y, task=SITE, cv=2, estimator=MODEL)
    points = [
        x for bars in drawn(plot.comparison(result))[0].containers for x in bars[0].get_xdata()
    ]
    assert_allclose(sorted(points), sorted(result.difference))
    shared = drawn(plot.error_against_rank(X, Y, [1, 3], task=SITE, cv=2))[0].lines[-1]
    assert_allclose(shared.get_ydata()[1], 1 - result.scores["shared"][-1])


@pytest.mark.parametrize("n_classes", [None, 2, 3])
def test_a_predictor_shows_its_effects_and_calibration(n_classes):
    kind = mtml.MultiTaskClassifier if n_classes else mtml.MultiTaskRegressor
    y = np.argsort(np.argsort(X[:, 0])) * n_classes // len(X) if n_classes else X[:, 0]
    model = kind(shared_labels=True).fit(X, y, task=SITE)
    [ax] = drawn(plot.task_effects(model))
    points = np.concatenate([bars[0].get_xdata() for bars in ax.containers]).astype(float)
    assert_allclose(np.sort(points), sorted(e.effect for e in model.task_effects()))
    [ax] = drawn(plot.column_effects(model, top=2))
    assert_allclose(ax.containers[0].datavalues, [e.change for e in model.column_effects()[:2]])
    [ax] = drawn(plot.calibration(model))
    assert_allclose(ax.lines[0].get_xydata(), np.array(model.calibration_curve())[:, :2])


@pytest.mark.parametrize("draw", [plot.task_effects, plot.column_effects, plot.calibration])
def test_a_metric_has_no_effects_to_draw(draw):
    with pytest.raises(ValueError, match="needs a MultiTaskClassifier"):
        draw(MODEL)
