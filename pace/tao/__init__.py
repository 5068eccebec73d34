"""The target-aware optimizer (TAO) lowers scheduled loops to register tiles, vectors and C text, and costs them."""
