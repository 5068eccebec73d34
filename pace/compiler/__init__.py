"""The compiler takes one preprocessed file through every stage, and hands the PAO its ranker and instrumentation."""
