"""Collects timings, trains models on them, and judges the models on kernels that they have not seen."""
