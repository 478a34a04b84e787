"""The Dask engine: the pipeline's steps over partitions, with the local engine's mathematics."""
