"""These passes optimize scalars and addresses in the innermost loops."""
