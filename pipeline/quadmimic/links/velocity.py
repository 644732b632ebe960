"""Taking vibration out of an autopilot's velocity, which a quick controller would chase by rocking the drone.

An autopilot's velocity is its accelerometer's sum, so it walks at random as the frame shakes. The tilt says what the
level acceleration really is, but for wind and drag. This complementary filter trusts the tilt for as long as the noise
calls for, and learns the rest. It then adds the drift of the position, of which that velocity says nothing. On a quiet
drone the velocity passes as it is.
"""

from quadmimic.maths import FLOATS, ZERO, Vector, add, approach, dot, limit_length, multiply, scale, subtract
from quadmimic.physics.airframe import GRAVITY
from quadmimic.physics.rotations import up_axis
from quadmimic.physics.state import State

LEVEL = (1.0, 1.0, 0.0)
CROSSOVER_RANGE = (1.0, 200.0)  # 1/s
CROSSOVER_SCALE = 0.01  # m²/s⁴: the crossover is this over the vibration's density
VIBRATION_TIME = 2.0  # s over which that density is averaged
DISTURBANCE_RATE, DISTURBANCE_SHARE = 2.0, 0.125  # 1/s, or this share of the crossover if that is less
DRIFT_RATE, MAX_DRIFT = 2.0, 3.0  # 1/s; and m/s, past which the position has jumped
DRAG_RATE, MAX_DRAG = 3.0, 1.5  # 1/s, both


class Vibration:
    """Real accelerations barely change within a step, so their change measures the noise in a level velocity."""

    def __init__(self) -> None:
        self.density = 0.0  # m²/s³: the variance that the velocity gains each second
        self._velocity: Vector | None = None
        self._acceleration: Vector | None = None
        self._averaged = 0.0  # s

    def update(self, velocity: Vector, dt: float) -> float:
        acceleration = self._velocity and scale(multiply(subtract(velocity, self._velocity), LEVEL), 1 / dt)
        if acceleration and self._acceleration:
            change = subtract(acceleration, self._acceleration)
            self._averaged = min(self._averaged + dt, VIBRATION_TIME)
            self.density += (dot(change, change) * dt / 2 - self.density) * min(dt / self._averaged, 1.0)
        self._velocity, self._acceleration = velocity, acceleration
        return self.density


class VelocityFilter:
    """It starts from a hover."""

    def __init__(self, hover: State) -> None:
        self.velocity, self._vibration = hover.velocity, Vibration()
        self._disturbance = scale(up_axis(hover.quaternion), -GRAVITY)  # m/s²: gravity, wind and the model's error
        self._last, self._drift = hover, ZERO
        self._drag = 0.0  # 1/s, of level flight

    def acceleration(self, thrust: Vector) -> Vector:
        """That is expected under this thrust, in m/s² in the world."""
        return add(add(thrust, self._disturbance), scale(multiply(self.velocity, LEVEL), -self._drag))

    def update(self, state: State, thrust: Vector, dt: float) -> Vector:
        measured = state.velocity
        crossover = FLOATS.clip(CROSSOVER_SCALE / (self._vibration.update(measured, dt) + 1e-12), *CROSSOVER_RANGE)
        expected = add(self.velocity, scale(self.acceleration(thrust), dt))
        share = approach(FLOATS, crossover, dt)
        correction = multiply(subtract(measured, expected), (share, share, 1.0))
        self.velocity = add(expected, correction)
        rate, level = min(DISTURBANCE_RATE, DISTURBANCE_SHARE * crossover), multiply(self.velocity, LEVEL)
        self._disturbance = add(self._disturbance, multiply(correction, (rate, rate, DISTURBANCE_RATE)))
        drag = self._drag - DRAG_RATE * dot(correction, level) / (1.0 + dot(level, level))
        self._drag = FLOATS.clip(drag, 0.0, MAX_DRAG)
        return add(self.velocity, self._drift_at(state, dt))

    def _drift_at(self, state: State, dt: float) -> Vector:
        """How much faster the position moves than the velocity says, as the estimator draws it towards its fixes."""
        moved = scale(subtract(state.position, self._last.position), 1 / dt)
        drift = limit_length(FLOATS, subtract(moved, scale(add(state.velocity, self._last.velocity), 0.5)), MAX_DRIFT)
        self._drift = add(self._drift, scale(subtract(drift, self._drift), approach(FLOATS, DRIFT_RATE, dt)))
        self._last = state
        return self._drift
