"""Preprocessed C to typed IR (`skim`, `unit`), and generated text back into it (`splice`)."""
