"""The Dask back end: each worker keeps a range of rows, and runs the CPU back end on them."""
