"""An airframe and its conventions, measured from a user's simulator."""
