"""The classifier and the regressor: kernel heads on several metrics, mixed by held-out rows."""
