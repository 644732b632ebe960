"""DSLPID, features, the model file, the streaming runtime and NNControl."""
