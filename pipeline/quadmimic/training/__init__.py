"""Fitting, Hyperband, DAgger, fine-tuning, identification and the window study."""
