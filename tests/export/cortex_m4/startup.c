/* Boots on QEMU's MPS2 AN386, a Cortex-M4F. */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

extern void _start(void);

static void reset(void) {
  REGISTER(0xE000ED88) |= 0xF << 20; /* switch the FPU on */
  REGISTER(0xE000E014) = 0xFFFFFF;
  REGISTER(0xE000E010) = 5; /* run SysTick from the processor's clock */
  _start();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20100000, reset};
