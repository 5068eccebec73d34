"""This package proves what an application's plan says about one file, from the text that is being compiled.

`pace partition` uses the proofs to choose facts, and every compile makes them again. So a plan only chooses: what
cannot be proved from the text at hand is tested when the program runs, or when it is linked.
"""
