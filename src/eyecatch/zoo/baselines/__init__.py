"""The comparison models, one module for each family."""
