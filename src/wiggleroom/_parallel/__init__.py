"""Workers, Dask, isolation and progress. No statistics."""
