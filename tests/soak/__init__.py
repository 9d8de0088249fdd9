"""A long, steady run in which nothing may grow. scripts/soak starts it."""
