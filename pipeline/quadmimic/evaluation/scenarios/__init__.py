"""Every scenario, in the order of the report."""

from quadmimic.evaluation.scenarios import calm, fleet, paths, robustness, sensing, steps

SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        steps.step, steps.sweep, steps.big_step, sensing.disturbance, sensing.noise,
        paths.lemniscate, paths.fast_path, paths.downwash, paths.phase_plane, paths.ground_effect, paths.drag,
        paths.take_off, calm.calm, robustness.envelope, robustness.field, robustness.margins, robustness.payload,
        robustness.recovery, fleet.fleet,
    )
}  # fmt: skip
