"""Types, argument parsers and utilities for every layer. They load no numeric library."""
