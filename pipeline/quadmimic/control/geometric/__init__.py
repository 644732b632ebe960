"""The geometric controller, for any multirotor. `law.py` chains its stages, which have a file each."""
