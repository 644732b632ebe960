/* Replays a recorded flight and compares the commands with those of NNControl. Build: cc *.c -lm */
#include <math.h>
#include <stdio.h>

#include "quadmimic.h"

#define STEPS {{ recording | length }}
#define WIDTH (13 + 10 + QUADMIMIC_ROTORS)

/* Each step's state, target and command. */
static const float recording[STEPS * WIDTH] = {
{{ recording | literals }}
};

int main(void) {
  static quadmimic_state controller;
  float worst = 0.0f;
  int failures = 0;
  quadmimic_reset(&controller);
  for (const float *row = recording; row < recording + STEPS * WIDTH; row += WIDTH) {
    float rpm[QUADMIMIC_ROTORS] = {0.0f};
    failures += quadmimic_step(&controller, row, row + 13, rpm) != 0;
    for (int rotor = 0; rotor < QUADMIMIC_ROTORS; ++rotor) {
      const float error = fabsf(rpm[rotor] - row[23 + rotor]);
      failures += !(error <= 1.0f);
      if (error > worst) worst = error;
    }
  }
  printf("%s: %d steps, largest difference %d thousandths of an rpm\n", failures ? "FAILED" : "passed", STEPS,
         (int)(1000.0f * worst));
  return failures != 0;
}
