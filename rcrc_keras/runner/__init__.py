"""Running a notebook as an experiment."""
