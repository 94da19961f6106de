"""The one fit: a loss, a parametrization, a solver and a back end, and who watches them."""
