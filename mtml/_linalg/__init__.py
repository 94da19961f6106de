"""Linear algebra on dense or sparse rows. Nothing here knows of labels or losses."""
