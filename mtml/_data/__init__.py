"""The rows of a fit: one `Dataset`, what is known of them, their duplicates and outliers."""
