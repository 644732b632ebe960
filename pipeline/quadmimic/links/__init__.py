"""Flying a live PX4 or ArduCopter over MAVLink. It needs NumPy and pymavlink alone. No hardware has flown."""

from quadmimic.links.link import GENTLE, HandedBack, Link
from quadmimic.links.thrust import ThrustMapping

__all__ = ["GENTLE", "HandedBack", "Link", "ThrustMapping"]
