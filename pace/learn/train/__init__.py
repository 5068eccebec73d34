"""This package collects timings, trains models on them, and evaluates the models on kernels they have not seen."""
