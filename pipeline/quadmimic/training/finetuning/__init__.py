"""Improving a controller by gradients through the twin."""
