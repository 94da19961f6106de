"""The predictors for subjects that are seen in several feature spaces."""
