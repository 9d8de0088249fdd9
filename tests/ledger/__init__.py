"""A package, so that its PostgreSQL and its Rondo end with its last test."""
