"""Heterogeneous multi-task metric learning."""

from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import ArrayLike

from .._data.reading import one_id
from .._data.supervision import SideInformation
from .._fit.monitor import Callback
from .._fit.run import Run, read_run, running
from .._io.fingerprint import digest
from .._io.state import saved
from .._solvers.minimize import Status
from .._types import AlignedRows, FilePath, Id, MatrixLike, Seed, TaskIds, TaskMatrices, TaskValues
from .base import ViewMetric
from .cleaning import cleaned
from .data import ViewData, read_views
from .plan import choose_rank, prepare, starting_factors, warm_factors
from .settings import Settings
from .solve import solve
from .view import View


@saved("mtml.HMTML")
class HMTML(ViewMetric):
    """Learn metrics for tasks with different features, tied by rows that several tasks have seen.

    Each task's factor ``U`` is fitted to its own side information: similar pairs belong within
    distance 1 and dissimilar ones beyond. The factors must also explain the moment tensor of the
    aligned, unlabelled rows. The defaults depart from the paper; `paper` undoes every departure.

    Parameters
    ----------
    n_components : int, "auto" or None, default="auto"
        Columns of each factor. None is the most features that any task keeps; "auto" is the
        most classes in a task, from 32 to 128, but no more than that. It may exceed a task's width.
    gamma : float, default=0.1
        Weight of the tensor term.
    gamma_m : float, default=1e-4
        Weight of the sparsity (L1) term.
    sigma : float, default=0.5
        Width over which the hinge and the L1 term are smoothed.
    inferred_weight : float, default=1.0
        Weight of the pairs inferred on the aligned rows. At 0 nothing is inferred from them:
        neither labels, nor which of a task's features its partners confirm.
    alpha : float, default=3.0
        How strongly each factor is drawn to its start: the axes that part its classes.
    standardize : bool, default=True
        Centre each task's rows, and scale them by one number to a typical length of 1. Also leave
        out outliers, with a warning, and keep one of each set of labelled duplicates.
    max_features : int, "auto" or None, default="auto"
        Wider tasks are reduced to this many features: their principal axes, mixed with the
        directions that predict their partners. "auto" is five for each class, from 100 to 400.
    whiten : bool, default=True
        Whiten each task by its shrunken within-class scatter.
    margin : float, default=0.5
        How far, in squared distance, each pair should clear the threshold. From 0 to 1.
    balanced : bool, default=True
        Give similar and dissimilar pairs half of the loss each.
    max_pairs : int or None, default=500_000
        A task with more pairs of labelled rows uses a seeded sample of about this many.
    per_pair_width : bool, default=False
        Scale ``sigma`` by each pair's largest difference in any feature.
    pairwise_moments : bool, default=True
        Couple each two tasks as well as all of them.
    normalize_tensor : bool, default=True
        Scale the tensor term to the data, and by how far the moments exceed chance.
    nonnegative : bool, default=False
        Keep the factors non-negative. Needs ``solver="projected"``.
    aligned_space : bool, default=True
        Also fit the space that `transform_aligned` and `search` use.
    init : {"auto", "random"} or dict of ndarray, default="auto"
        "random" is uniform on [0, 1]. A dict holds each task's factor, of shape
        (features after reduction, n_components).
    solver : {"lbfgs", "projected"}, default="lbfgs"
        L-BFGS on all factors, or the paper's projected gradient on one at a time.
    max_iter : int, default=500
        Most steps of L-BFGS, or cycles through the tasks.
    tol : float, default=1e-4
        Stop when the objective's relative change is below this.
    inner_tol : float, default=1e-3
        For ``solver="projected"``: leave a task when a step gains less than this share of its
        gain in this cycle.
    warm_start : bool, default=False
        Start from the last fit's metrics, if they suit the data better than ``init`` does.
    checkpoint, checkpoint_seconds, callback, verbose, n_jobs
        As in `SharedSubspace`.
    random_state : int, RandomState or None, default=0
        Seeds the random start, the sample of pairs, and the reduction of over 1,024 columns.

    Attributes
    ----------
    tasks_ : ndarray of shape (n_tasks,)
    n_components_ : int
    n_iter_ : int
    history_ : dict of ndarray
        "objective" (smoothed, without the tensor's constant) and "seconds"; with the projected
        solver, "unsmoothed" too.
    status_ : str
        As in `SharedSubspace`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> halves = {"top": X[:, :32], "bottom": X[:, 32:]}
    >>> model = HMTML(n_components=10).fit(
    ...     {"top": X[:50, :32], "bottom": X[50:100, 32:]},
    ...     {"top": y[:50], "bottom": y[50:100]},
    ...     unlabeled=halves,
    ... )
    >>> model.transform(halves["top"], task="top").shape
    (1797, 10)
    """

    def __init__(
        self,
        n_components: int | str | None = "auto",
        *,
        gamma: float = 0.1,
        gamma_m: float = 1e-4,
        sigma: float = 0.5,
        inferred_weight: float = 1.0,
        alpha: float = 3.0,
        standardize: bool = True,
        max_features: int | str | None = "auto",
        whiten: bool = True,
        margin: float = 0.5,
        balanced: bool = True,
        max_pairs: int | None = 500_000,
        per_pair_width: bool = False,
        pairwise_moments: bool = True,
        normalize_tensor: bool = True,
        nonnegative: bool = False,
        aligned_space: bool = True,
        init: str | Mapping[Any, ArrayLike] = "auto",
        solver: str = "lbfgs",
        max_iter: int = 500,
        tol: float = 1e-4,
        inner_tol: float = 1e-3,
        warm_start: bool = False,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 60.0,
        callback: Callback | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.gamma = gamma
        self.gamma_m = gamma_m
        self.sigma = sigma
        self.inferred_weight = inferred_weight
        self.alpha = alpha
        self.standardize = standardize
        self.max_features = max_features
        self.whiten = whiten
        self.margin = margin
        self.balanced = balanced
        self.max_pairs = max_pairs
        self.per_pair_width = per_pair_width
        self.pairwise_moments = pairwise_moments
        self.normalize_tensor = normalize_tensor
        self.nonnegative = nonnegative
        self.aligned_space = aligned_space
        self.init = init
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.inner_tol = inner_tol
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.checkpoint_seconds = checkpoint_seconds
        self.callback = callback
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The published method. It tunes ``gamma`` and ``gamma_m``; here they are 1 and 1e-3."""
        settings: dict[str, Any] = {
            "gamma": 1.0, "gamma_m": 1e-3, "sigma": 0.5, "inferred_weight": 0.0, "alpha": 0.0,
            "standardize": False, "max_features": None, "whiten": False, "margin": 0.0,
            "balanced": False, "max_pairs": None, "per_pair_width": True, "pairwise_moments": False,
            "normalize_tensor": False, "nonnegative": True, "aligned_space": False,
            "init": "random", "solver": "projected", "tol": 1e-3, "inner_tol": 1e-3,
        }  # fmt: skip
        return cls(**(settings | overrides))

    def fit(
        self,
        X: TaskMatrices,
        y: TaskValues | None = None,
        *,
        task: TaskIds | None = None,
        unlabeled: AlignedRows | None = None,
        pairs: TaskValues | None = None,
        pair_labels: TaskValues | None = None,
        sample_weight: TaskValues | None = None,
    ) -> Self:
        """Learn the metrics.

        Parameters
        ----------
        X : dict of matrices keyed by task, or one matrix with ``task``
            The labelled rows. They need not be aligned.
        y : dict of class labels; None for a task without labels
            Label sets need not correspond.
        task : one id for each row, if X is one matrix
        unlabeled : dict of matrices, or list of such dicts
            In each dict, row n of every matrix is the same object. A task may appear here alone.
        pairs, pair_labels : dicts of arrays of shape (n_pairs, 2) and (n_pairs,)
            Row indices into the task's X, and 1 for similar or -1 for dissimilar. They serve in
            place of labels, or beside them.
        sample_weight : dict of arrays of shape (n_samples,), or one array
            For the rows of X; 0 drops a row. A pair counts by the product of its rows' weights, and
            only ratios inside a task matter. Duplicates count once, at their mean weight.
        """
        given = SideInformation(y, pairs, pair_labels, sample_weight=sample_weight)
        return self._fit(read_views(X, task, given, unlabeled, known={}))

    def _fit(self, data: ViewData) -> Self:
        settings = Settings.checked(self.get_params())
        run = read_run(type(self).__name__, self.get_params())
        if run.checkpoint is not None:
            run.checkpoint.check_data(digest(data.arrays(self._n_threads())))
        data = cleaned(data, self._n_threads()) if settings.standardize else data
        rank = choose_rank(data, settings)
        self._views, self.status_ = self._fit_views(data, [], rank, settings, run)
        self.n_components_ = rank
        self.n_iter_ = run.monitor.n_iter
        self.history_ = run.monitor.history()
        self._remember(data.ids, data.columns)
        return self

    def add_task(
        self,
        X: MatrixLike | None,
        y: ArrayLike | None = None,
        *,
        task: Id,
        unlabeled: AlignedRows | None = None,
        pairs: ArrayLike | None = None,
        pair_labels: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit one more task, in place. The other tasks' outputs do not change.

        X is one matrix, or None, and ``task`` one new id. ``unlabeled`` holds rows that the new
        task and some fitted ones have all seen; it is how they teach it.
        """
        X, new = self._new_task(X, task)
        settings = Settings.checked(self.get_params())
        known = dict(zip(self.tasks_.tolist(), self._columns, strict=True))
        given = SideInformation(y, pairs, pair_labels, sample_weight=sample_weight)
        data = read_views(X, one_id(new), given, unlabeled, known)
        if data.ids[len(known) :] != [new]:
            raise ValueError(
                f"X and unlabeled must bring one new task, {new!r}; got {data.ids[len(known) :]}."
            )
        data = cleaned(data, self._n_threads()) if settings.standardize else data
        run = read_run(type(self).__name__, self.get_params() | {"checkpoint": None})
        self._views, _ = self._fit_views(data, self._views, self.n_components_, settings, run)
        self._remember(data.ids, data.columns)
        return self

    def _fit_views(
        self, data: ViewData, fitted: list[View], rank: int, settings: Settings, run: Run
    ) -> tuple[list[View], Status]:
        last = {}
        if not fitted and self._starts_warm(data.ids, data.columns):
            last_ids = [None] if data.ids == [None] else self.tasks_.tolist()
            views = dict(zip(last_ids, self._views, strict=False))
            last = {t: views[task] for t, task in enumerate(data.ids) if task in views}
        with running(run):
            problem = prepare(data, fitted, rank, settings, run.random_state, self._n_threads())
            objective = problem.objective(settings.gamma, settings.gamma_m)
            start = starting_factors(problem, data.ids, settings.init)
            if last:
                start = warm_factors(problem, objective, start, last)
            factors, status = solve(objective, start, settings, run)
            return problem.finished_views(factors), status
