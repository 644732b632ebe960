"""Networks as controllers, and the model file."""
