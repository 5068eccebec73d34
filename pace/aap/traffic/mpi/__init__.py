"""These modules model the functions of MPI, with the constants and handles of Open MPI."""
