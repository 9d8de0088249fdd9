"""A package, so that the browser and Rondo end with its last test and not with the session."""
