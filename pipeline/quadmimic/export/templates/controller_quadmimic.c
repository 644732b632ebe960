/* quadmimic as the Crazyflie firmware's out-of-tree controller. THIS HAS NOT FLOWN ON HARDWARE.
 *
 * The stock PID flies until the parameter quadmimic.enable is 1, and again as soon as it is 0.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "controller.h"
#include "controller_pid.h"
#include "motors.h"
#include "param.h"
#include "pm.h"

#include "../quadmimic.h"

#define RADIANS 0.017453293f /* in a degree */
#define FULL_PWM 65535.0f

static uint8_t enable = 0;
static float hoverPwm = {{ hover_pwm | literal }}; /* as logged in motor.m1 to motor.m4 */
static const float idleSpeed = {{ idle | literal }}; /* at PWM 0 on the thrust map's line, over hover speed */

static quadmimic_state network;
static bool flying = false;
static uint32_t phase;
static float forces[QUADMIMIC_ROTORS];
static float voltage;

/* The firmware turns a normalised force into PWM by its battery compensation, which is on by default.
 * The thrust map is in PWM, so this finds the force that becomes `pwm`. */
static float forceForPwm(uint32_t motor, float pwm) {
  float low = 0.0f, high = 1.0f;
  for (int i = 0; i < 12; ++i) {
    const float middle = 0.5f * (low + high);
    if (motorsCompensateBatteryVoltage(motor, middle * FULL_PWM, voltage) < pwm) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return 0.5f * (low + high);
}

/* The quaternion and the gyro are x forward, y left, z up, as ours are; state->attitude, whose pitch is
 * inverted, is not used. Motors M1 to M4 are our rotors 0 to 3. */
static bool update(const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state) {
  const quaternion_t *q = &state->attitudeQuaternion;
  const float measured[13] = {
      state->position.x, state->position.y, state->position.z, q->x, q->y, q->z, q->w,
      state->velocity.x, state->velocity.y, state->velocity.z,
      RADIANS * sensors->gyro.x, RADIANS * sensors->gyro.y, RADIANS * sensors->gyro.z};
  /* The network was trained without target rates, and works out what it needs from the velocity. */
  const float target[10] = {
      setpoint->position.x, setpoint->position.y, setpoint->position.z, RADIANS * setpoint->attitude.yaw,
      setpoint->velocity.x, setpoint->velocity.y, setpoint->velocity.z, 0.0f, 0.0f, 0.0f};
  float rpm[QUADMIMIC_ROTORS];
  if (quadmimic_step(&network, measured, target, rpm) != 0) return false;
  for (uint32_t motor = 0; motor < QUADMIMIC_ROTORS; ++motor) {
    const float speed = rpm[motor] / QUADMIMIC_HOVER_RPM;
    forces[motor] = forceForPwm(motor, fminf(hoverPwm * (speed - idleSpeed) / (1.0f - idleSpeed), FULL_PWM));
  }
  return true;
}

void controllerOutOfTreeInit(void) {
  controllerPidInit();
  flying = false;
}

bool controllerOutOfTreeTest(void) { return controllerPidTest(); }

/* Called at RATE_MAIN_LOOP. */
void controllerOutOfTree(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors,
                         const state_t *state, const stabilizerStep_t step) {
  /* The PID always runs, so that it is ready to take over. It keeps its last output in `control` between
   * its own updates, and that is a union, so it gets a copy of its own. */
  static control_t stock;
  controllerPid(&stock, setpoint, sensors, state, step);

  /* Anything but a full pose, such as a stop or the supervisor's override, is the PID's to handle. */
  const setpoint_mode_t *mode = &setpoint->mode;
  const bool wanted = enable && mode->x == modeAbs && mode->y == modeAbs && mode->z == modeAbs && mode->yaw == modeAbs;
  if (wanted && !flying) {
    quadmimic_reset(&network);
    phase = RATE_MAIN_LOOP;
    voltage = pmGetBatteryVoltage();
  }
  flying = wanted;
  if (flying) {
    voltage += 0.01f * (pmGetBatteryVoltage() - voltage); /* the stabilizer's own filter */
    /* The model's rate need not divide the loop's, so time is counted in their product. */
    if (phase >= RATE_MAIN_LOOP) {
      phase -= RATE_MAIN_LOOP;
      flying = update(setpoint, sensors, state);
    }
    phase += QUADMIMIC_RATE_HZ;
  }

  if (!flying) {
    *control = stock;
    return;
  }
  control->controlMode = controlModeForce;
  for (int motor = 0; motor < QUADMIMIC_ROTORS; ++motor) control->normalizedForces[motor] = forces[motor];
}

PARAM_GROUP_START(quadmimic)
PARAM_ADD(PARAM_UINT8, enable, &enable)
PARAM_ADD(PARAM_FLOAT, hoverPwm, &hoverPwm)
PARAM_GROUP_STOP(quadmimic)
