/* Takes each step of a flight that NNControl flew, and compares the command and the new memory. Build: cc *.c -lm
 *
 * Each starts from the recorded memory. The controller hears its own commands, which a recorded drone does not
 * answer, so in a replay rounding errors could grow that in flight die away.
 */
#include <math.h>
#include <stdio.h>

#include "quadmimic.h"

#define STEPS {{ recording | length }}
#define TOLERANCE {{ tolerance | literal }} /* of a command */
#define MEMORY_TOLERANCE 0.01f /* of 1 + the value's size */
enum {
  TARGET = QUADMIMIC_STATE,
  MEMORY = TARGET + QUADMIMIC_FULL_TARGET,
  COMMAND = MEMORY + QUADMIMIC_MEMORY,
  WIDTH = COMMAND + QUADMIMIC_COMMAND
};

static const float recording[STEPS * WIDTH] = {
{{ recording | literals }}
};

int main(void) {
  static quadmimic_state controller;
  float worst = 0.0f;
  int failures = 0;
  for (int step = 0; step < STEPS; ++step) {
    const float *const row = recording + step * WIDTH;
    float command[QUADMIMIC_COMMAND] = {0.0f};
    for (int i = 0; i < QUADMIMIC_MEMORY; ++i) controller.memory[i] = row[MEMORY + i];
    failures += quadmimic_track(&controller, row, row + TARGET, command) != 0;
    for (int i = 0; i < QUADMIMIC_COMMAND; ++i) {
      const float error = fabsf(command[i] - row[COMMAND + i]);
      failures += !(error <= TOLERANCE);
      if (error > worst) worst = error;
    }
    for (int i = 0; step + 1 < STEPS && i < QUADMIMIC_MEMORY; ++i) {
      const float next = row[WIDTH + MEMORY + i];
      failures += !(fabsf(controller.memory[i] - next) <= MEMORY_TOLERANCE * (1.0f + fabsf(next)));
    }
  }
  printf("%s: %d steps, with commands within %d%% of the tolerance\n", failures ? "FAILED" : "passed", STEPS,
         (int)ceilf(fminf(100.0f * worst / TOLERANCE, 1e9f)));
  return failures != 0;
}
