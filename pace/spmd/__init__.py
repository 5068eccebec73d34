"""The SPMD vectorizer runs the iterations of one loop in masked vector lanes, whatever their branches and addresses."""
