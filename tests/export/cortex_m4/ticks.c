/* Flies the glue through a take-over, a move and a hand-back, and counts the instructions of its longest tick. */
#include <stdio.h>

#include "drone.h"
#include "firmware.h"

#define SYSTICK_VALUE (*(volatile uint32_t *)0xE000E018)
#define INSTRUCTIONS_PER_COUNT 40 /* a 25 MHz timer, and with -icount shift=0 an instruction a nanosecond */

extern uint8_t *const quadmimic_enable, *const quadmimic_flying;
extern __typeof__(controllerOutOfTree) __real_controllerOutOfTree;
static unsigned long longest, flown;

void __wrap_controllerOutOfTree(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors,
                                const state_t *state, stabilizerStep_t step) {
  const uint32_t before = SYSTICK_VALUE;
  __real_controllerOutOfTree(control, setpoint, sensors, state, step);
  const uint32_t counts = (before - SYSTICK_VALUE) & 0xFFFFFF;
  if (counts > longest) longest = counts;
  flown += *quadmimic_flying;
}

int main(void) {
  start();
  send(FULL_STATE, (const float[16]){0.3f, -0.2f, 0.7f, 2.5f, [10] = 0.1f});
  for (int part = 0; part < 20; ++part) { /* an odd length, so that a take-over meets each of the PID's loops */
    *quadmimic_enable = part % 2;
    fly(part == 1 ? 1000 : 31);
  }
  printf("%lu %lu\n", flown, longest * INSTRUCTIONS_PER_COUNT);
  return 0;
}
