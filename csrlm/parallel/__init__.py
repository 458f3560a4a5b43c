"""Distribution of tasks over MPI ranks."""
