"""The front end turns preprocessed C into typed IR (`skim`, `unit`), and inserts generated text (`splice`)."""
