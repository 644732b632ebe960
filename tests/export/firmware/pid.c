/* A cascade with the stock PID's gains, rates and signs. As there, only the reset calls empty its integrators. */
#include <math.h>

#include "firmware.h"

typedef struct { float p, i, d, held, dt, integral, last; } loop_t; /* `held` limits the integral */

static loop_t height = {2, 0.5f, 0, 5000, 0.01f};
static loop_t speed[3] = {{25, 1, 0, 5000, 0.01f}, {25, 1, 0, 5000, 0.01f}, {25, 15, 0, 5000, 0.01f}};
static loop_t angle[3] = {{6, 3, 0, 20, 0.002f}, {6, 3, 0, 20, 0.002f}, {6, 1, 0, 360, 0.002f}};
static loop_t rate[3] = {{250, 500, 2.5f, 33.3f, 0.002f}, {250, 500, 2.5f, 33.3f, 0.002f}, {120, 16.7f, 0, 166.7f, 0.002f}};
static float torque[3], thrust;
static attitude_t lean;

static float within(float value, float limit) { return fmaxf(fminf(value, limit), -limit); }

static float update(loop_t *loop, float wanted, float actual, float limit) {
  const float error = wanted - actual, slope = (actual - loop->last) / loop->dt;
  loop->integral = within(loop->integral + error * loop->dt, loop->held);
  loop->last = actual;
  return within(loop->p * error + loop->i * loop->integral - loop->d * slope, limit);
}

void controllerPidInit(void) {}
bool controllerPidTest(void) { return true; }
void positionControllerResetAllfilters(void) {}

void positionControllerResetAllPID(float x, float y, float z) {
  height.integral = speed[0].integral = speed[1].integral = speed[2].integral = 0;
}

void attitudeControllerResetAllPID(float roll, float pitch, float yaw) {
  for (int axis = 0; axis < 3; ++axis) angle[axis].integral = rate[axis].integral = rate[axis].last = 0;
}

static Axis3f ahead(const state_t *state, float x, float y) {
  const float c = cosf(state->attitude.yaw / 57.29578f), s = sinf(state->attitude.yaw / 57.29578f);
  return (Axis3f){c * x + s * y, c * y - s * x, 0};
}

void velocityController(float *collective, attitude_t *attitude, const Axis3f *wanted, const state_t *state) {
  const Axis3f actual = ahead(state, state->velocity.x, state->velocity.y);
  attitude->pitch = -update(&speed[0], wanted->x, actual.x, 20);
  attitude->roll = -update(&speed[1], wanted->y, actual.y, 20);
  *collective = fmaxf(36000 + 1000 * update(&speed[2], wanted->z, state->velocity.z, 29.5f), 20000);
}

void attitudeControllerCorrectRatePID(float p, float q, float r, float wantedP, float wantedQ, float wantedR) {
  torque[0] = update(&rate[0], wantedP, p, INT16_MAX);
  torque[1] = update(&rate[1], wantedQ, q, INT16_MAX);
  torque[2] = update(&rate[2], wantedR, r, INT16_MAX);
}

void attitudeControllerGetActuatorOutput(int16_t *roll, int16_t *pitch, int16_t *yaw) {
  *roll = torque[0], *pitch = torque[1], *yaw = torque[2];
}

void controllerPid(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state,
                   stabilizerStep_t step) {
  if (setpoint->mode.z == modeDisable) {
    *control = (control_t){.controlMode = controlModeLegacy};
    return;
  }
  if (RATE_DO_EXECUTE(100, step)) {
    const Axis3f error = ahead(state, setpoint->position.x - state->position.x, setpoint->position.y - state->position.y);
    const Axis3f wanted = {within(2 * error.x, 1.1f), within(2 * error.y, 1.1f),
                           update(&height, setpoint->position.z, state->position.z, 1.1f)};
    velocityController(&thrust, &lean, &wanted, state);
  }
  if (RATE_DO_EXECUTE(ATTITUDE_RATE, step)) {
    const attitude_t *now = &state->attitude;
    attitudeControllerCorrectRatePID(sensors->gyro.x, -sensors->gyro.y, sensors->gyro.z,
                                     update(&angle[0], lean.roll, now->roll, INFINITY),
                                     update(&angle[1], lean.pitch, now->pitch, INFINITY),
                                     update(&angle[2], setpoint->attitude.yaw, now->yaw, INFINITY));
  }
  control->controlMode = controlModeLegacy;
  attitudeControllerGetActuatorOutput(&control->roll, &control->pitch, &control->yaw);
  control->yaw = -control->yaw;
  control->thrust = thrust;
}
