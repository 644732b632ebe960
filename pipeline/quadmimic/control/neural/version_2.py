"""What model files of format version 2 hold by position, under today's names. Never add to these, or reorder them.

Version 1 has only networks that give rotor speeds by themselves, and so needs no names.
"""

GAINS = (
    "approach", "climb", "braking", "cruise", "velocity", "vertical_velocity", "push", "jerk_lead", "snap_lead", "snap",
    "thrust_lead", "thrust", "tilt", "tilt_braking", "tilt_rate", "tilt_torque", "tilt_limit", "yaw", "yaw_braking",
    "yaw_rate", "yaw_torque", "yaw_limit", "stated_lag", "extra_lag", "position_observer", "velocity_correction",
    "lift_observer", "force_observer", "drag_observer", "tilt_observer", "yaw_observer", "drag", "square_drag",
    "rate_loop", "yaw_rate_loop",
)  # fmt: skip
_DESCRIPTORS = ("slowness", "period", "tilt_weakness", "yaw_weakness", "lift_weakness", "lag_asymmetry")
_VECTORS = (
    "approach", "velocity_error", "attitude_error", "rate_error", "angular_acceleration", "force_residual",
    "torque_residual", "path_acceleration", "path_jerk",
)  # fmt: skip
INPUTS = (
    *(f"{name}_{axis}" for name in _VECTORS for axis in "xyz"),
    "path_angular_acceleration_x", "path_angular_acceleration_y", "velocity_x", "velocity_y", "velocity_z",
    "thrust_error", "extra_lift", "tilt", *_DESCRIPTORS, "takes_rates", "one",
)  # fmt: skip

# As a version 3 header has them.
NAMES = {"gain_names": GAINS, "schedule_columns": ("log_value", *_DESCRIPTORS), "feature_names": INPUTS}
