"""Real flight logs: `formats` reads recordings, and `cleaning` turns them into checked stretches of flight."""
