"""An airframe, from flight logs or from a simulator."""
