"""Stage 1, adaptation: learning the drone in flight. The airframe's file only sets the prior."""
