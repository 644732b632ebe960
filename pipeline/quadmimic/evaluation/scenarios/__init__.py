"""Every scenario, in the order of the report."""

from quadmimic.evaluation.scenarios import (
    adaptation,
    calm,
    fleet,
    operations,
    paths,
    poor_sensing,
    robustness,
    sensing,
    steps,
)

DEFAULT = (
    steps.step, steps.sweep, steps.big_step, sensing.disturbance, sensing.noise,
    paths.lemniscate, paths.fast_path, paths.downwash, paths.phase_plane, paths.ground_effect, paths.drag,
    paths.take_off, calm.calm, robustness.envelope, robustness.field, robustness.margins, robustness.payload,
    robustness.recovery, fleet.fleet,
)  # fmt: skip
# Each of these flies the whole fleet at 100 Hz, so they are flown only when named.
CONDITIONS = (
    operations.ground, poor_sensing.frozen, poor_sensing.late, poor_sensing.vibration, poor_sensing.offset,
    operations.far, operations.load, operations.limits, adaptation.layout, adaptation.motor_loss,
)  # fmt: skip
SCENARIOS = {scenario.name: scenario for scenario in (*DEFAULT, *CONDITIONS)}
GROUPS = {"default": DEFAULT, "conditions": CONDITIONS}
