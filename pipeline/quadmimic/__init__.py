"""Turn a drone's PID controller into a neural one, then make it better than the PID."""

from quadmimic.base.errors import QuadmimicError
from quadmimic.control.conventions import Conventions
from quadmimic.control.dslpid_control import DSLPIDControl
from quadmimic.control.nn_control import NNControl

__all__ = ["Conventions", "DSLPIDControl", "NNControl", "QuadmimicError"]
