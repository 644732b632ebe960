/* A Crazyflie with a deck, off balance and in a draught, under the stabilizer's loop. It starts at 0.5 m. */
#pragma once

enum { STOP, POSITION, FULL_STATE, HIGH_LEVEL };

void start(void);
/* `target` is as quadmimic_track's. Each kind of setpoint is filled in as the firmware's commander does it. */
void send(int kind, const float target[16]);
/* Returns the greatest distance from the setpoint. */
float fly(int ticks);
