/* Boots the self-test on QEMU's MPS2 AN386, a Cortex-M4F, and counts the instructions of each step. */
#include <stdint.h>
#include <stdio.h>

#include "quadmimic.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_VALUE REGISTER(0xE000E018)
#define INSTRUCTIONS_PER_TICK 40 /* a 25 MHz timer, and with -icount shift=0 an instruction a nanosecond */

extern void _start(void);
extern int __real_quadmimic_step(quadmimic_state *, const float *, const float *, float *);
static uint32_t most_ticks;

static void reset(void) {
  REGISTER(0xE000ED88) |= 0xF << 20; /* switch the FPU on */
  REGISTER(0xE000E014) = 0xFFFFFF;
  REGISTER(0xE000E010) = 5; /* run SysTick from the processor's clock */
  _start();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20100000, reset};

int __wrap_quadmimic_step(quadmimic_state *self, const float *state, const float *target, float *rpm) {
  const uint32_t before = SYSTICK_VALUE;
  const int status = __real_quadmimic_step(self, state, target, rpm);
  const uint32_t ticks = (before - SYSTICK_VALUE) & 0xFFFFFF;
  if (ticks > most_ticks) most_ticks = ticks;
  return status;
}

__attribute__((destructor)) static void report(void) {
  printf("instructions %lu\n", (unsigned long)most_ticks * INSTRUCTIONS_PER_TICK);
}
