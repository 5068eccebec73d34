"""One preprocessed file through every stage: cfront, aap, pao and tao."""
