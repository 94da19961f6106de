"""Small tables, and the flags that name their columns."""

import numpy as np
import pandas as pd

from tests.samples import related_tasks

X, Y, TASK = related_tasks(2, 15, 3)
TABLE = pd.DataFrame(X.round(3), columns=["a", "b", "c c"]).assign(
    grade=Y + 4, site=np.array(["oslo", "bø"])[TASK]
)
CSV = TABLE.to_csv(index=False)
COLUMNS = ["--label", "grade", "--task", "site"]
VOTE = ["--neighbors", "1"]

# With a category, a truth value and gaps.
MIXED = TABLE.assign(
    a=TABLE.a.where(TABLE.index % 7 > 0),
    b=TABLE.b + 2000,
    colour=np.array(["red", "None", "dark blue"])[Y],
    smoker=X[:, 0] > 0,
)
