"""Running jobs on cores or clusters, and caching their results."""
