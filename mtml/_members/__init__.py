"""The families of models that a predictor mixes."""
