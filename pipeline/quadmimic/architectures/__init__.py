"""The five network families and their search spaces."""
