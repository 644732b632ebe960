"""Reading real flight logs through column-and-unit maps."""
