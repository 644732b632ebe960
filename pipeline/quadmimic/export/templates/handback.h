/* Handing a flying Crazyflie back to the stock PID without a jolt. Part of controller_quadmimic.c.
 *
 * The PID's integrators hold what the drone needs beyond the nominal: for its weight, its balance and the wind.
 * Left running under the network they wind up, and from zero the drone drops until they have filled again.
 * So the PID rests, and is handed the drone with its integrators set to the trim that has been holding it.
 */
#pragma once

#include <math.h>

#include "attitude_controller.h"
#include "controller_pid.h"
#include "position_controller.h"

#define TRIM_SECONDS 2.0f /* over which the trim is averaged */
#define STILL 0.3f /* m/s; faster flight says little about hover */

/* The outputs of the PID's velocity and rate loops, in the firmware's units and signs. */
enum { TRIM_PITCH, TRIM_ROLL, TRIM_THRUST, TRIM_ROLL_TORQUE, TRIM_PITCH_TORQUE, TRIM_YAW_TORQUE, TRIMS };
static float trim[TRIMS];
static float trimTicks; /* how many are in the average */

static void handbackInit(void) { trimTicks = 0.0f; }

/* Call on every tick, whoever flies. */
static void handbackObserve(const control_t *control, const state_t *state, float hoverThrust) {
  float now[TRIMS] = {state->attitude.pitch, state->attitude.roll,
                      control->thrust, control->roll, control->pitch, -control->yaw};
  if (control->controlMode == controlModeForce) { /* the power distribution, backwards */
    const float *force = control->normalizedForces;
    now[TRIM_THRUST] = UINT16_MAX / 4.0f * (force[0] + force[1] + force[2] + force[3]);
    now[TRIM_ROLL_TORQUE] = UINT16_MAX / 2.0f * (force[2] + force[3] - force[0] - force[1]);
    now[TRIM_PITCH_TORQUE] = UINT16_MAX / 2.0f * (force[0] + force[3] - force[1] - force[2]);
    now[TRIM_YAW_TORQUE] = UINT16_MAX / 4.0f * (force[1] + force[3] - force[0] - force[2]);
  }
  if (trimTicks == 0.0f || (control->controlMode == controlModeLegacy && control->thrust == 0.0f)) {
    for (int i = 0; i < TRIMS; ++i) trim[i] = 0.0f; /* a new flight starts from the nominal */
    trim[TRIM_THRUST] = hoverThrust;
    trimTicks = RATE_MAIN_LOOP / 2;
  }
  const velocity_t *v = &state->velocity;
  const bool hovering = v->x * v->x + v->y * v->y + v->z * v->z < STILL * STILL && now[TRIM_THRUST] > 0.5f * hoverThrust;
  if (!hovering || !isfinite(now[TRIM_PITCH] + now[TRIM_ROLL])) return;
  if (trimTicks < TRIM_SECONDS * RATE_MAIN_LOOP) trimTicks += 1.0f;
  for (int i = 0; i < TRIMS; ++i) trim[i] += (now[i] - trim[i]) / trimTicks;
}

/* One update of the velocity and rate loops of a drone at rest, with these errors in m/s and deg/s. */
static void runLoops(const float error[TRIMS], float output[TRIMS]) {
  static const state_t rest;
  const Axis3f velocity = {.x = error[TRIM_PITCH], .y = error[TRIM_ROLL], .z = error[TRIM_THRUST]};
  attitude_t attitude;
  int16_t roll, pitch, yaw;
  velocityController(&output[TRIM_THRUST], &attitude, &velocity, &rest);
  attitudeControllerCorrectRatePID(0.0f, 0.0f, 0.0f,
                                   error[TRIM_ROLL_TORQUE], error[TRIM_PITCH_TORQUE], error[TRIM_YAW_TORQUE]);
  attitudeControllerGetActuatorOutput(&roll, &pitch, &yaw);
  output[TRIM_PITCH] = attitude.pitch;
  output[TRIM_ROLL] = attitude.roll;
  output[TRIM_ROLL_TORQUE] = roll;
  output[TRIM_PITCH_TORQUE] = pitch;
  output[TRIM_YAW_TORQUE] = yaw;
}

/* The firmware has no call that sets an integrator, and its gains are the user's to change. So one update with a
 * known error shows what an error is worth, and one more brings each integrator to its trim. */
static void setIntegrators(void) {
  static const float none[TRIMS], probe[TRIMS] = {10.0f, 10.0f, 10.0f, 3000.0f, 3000.0f, 3000.0f};
  float empty[TRIMS], probed[TRIMS], error[TRIMS];
  runLoops(none, empty);
  runLoops(probe, probed);
  runLoops(none, probed);
  for (int i = 0; i < TRIMS; ++i) {
    error[i] = probed[i] == empty[i] ? 0.0f : probe[i] * (trim[i] - probed[i]) / (probed[i] - empty[i]);
  }
  runLoops(error, probed);
}

/* On step 0 all of the PID's loops run. */
static void handBack(control_t *stock, const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state) {
  controllerPid(stock, setpoint, sensors, state, 0); /* it resets itself on a change of mode: let that be now */
  positionControllerResetAllPID(state->position.x, state->position.y, state->position.z);
  positionControllerResetAllfilters();
  attitudeControllerResetAllPID(state->attitude.roll, state->attitude.pitch, state->attitude.yaw);
  setIntegrators();
  controllerPid(stock, setpoint, sensors, state, 0);
}
