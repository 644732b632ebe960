#include "drone.h"

#include <math.h>
#include <string.h>

#include "firmware.h"

#define DEGREES 57.29578f
#define MASS 0.036f
#define ARM 0.0325f
#define MOST_THRUST 0.12f /* N, of one motor */
#define LAG 0.05f

/* The tests read and set these. */
state_t state = {.attitudeQuaternion.w = 1, .position.z = 0.5f};
float pwm[4], battery = 3.7f;
int tickUs = 1000, held;
uint64_t clockUs = (1ULL << 32) - 2000000; /* so that its low word wraps in flight */

static const float inertia[3] = {1.7e-5f, 1.7e-5f, 3e-5f};
static float rates[3], speeds[4] = {0.85f, 0.85f, 0.85f, 0.85f}; /* rad/s; of the speed that gives MOST_THRUST */
static setpoint_t setpoint;
static control_t control;
static stabilizerStep_t step;

uint64_t usecTimestamp(void) { return clockUs; }
float pmGetBatteryVoltage(void) { return battery; }

/* A rotor's speed follows its voltage, and 3.1 V gives MOST_THRUST. */
float motorsCompensateBatteryVoltage(uint32_t motor, float thrust, float voltage) {
  return 65535 * sqrtf(thrust / 65535) * 3.1f / voltage;
}

void start(void) { controllerOutOfTreeInit(); }

void send(int kind, const float t[16]) {
  setpoint = (setpoint_t){.timestamp = step};
  if (kind == STOP) return;
  setpoint.mode.x = setpoint.mode.y = setpoint.mode.z = modeAbs;
  setpoint.position = (Axis3f){t[0], t[1], t[2]};
  if (kind == FULL_STATE) {
    setpoint.mode.quat = modeAbs;
    setpoint.attitudeQuaternion = (quaternion_t){0, 0, sinf(t[3] / 2), cosf(t[3] / 2)};
  } else {
    setpoint.mode.yaw = modeAbs;
    setpoint.attitude.yaw = DEGREES * t[3];
  }
  if (kind == POSITION) return;
  setpoint.velocity = (Axis3f){t[4], t[5], t[6]};
  setpoint.attitudeRate.yaw = DEGREES * t[9];
  setpoint.acceleration = (Axis3f){t[10], t[11], t[12]};
  if (kind == HIGH_LEVEL) setpoint.jerk = (Axis3f){t[13], t[14], t[15]};
}

static void distributePower(void) {
  static const float roll[4] = {-1, -1, 1, 1}, pitch[4] = {1, -1, -1, 1}, yaw[4] = {1, -1, 1, -1};
  for (int m = 0; m < 4; ++m) {
    const float thrust = control.controlMode == controlModeForce
                             ? 65535 * control.normalizedForces[m]
                             : control.thrust + (roll[m] * control.roll + pitch[m] * control.pitch) / 2 + yaw[m] * control.yaw;
    pwm[m] = fminf(motorsCompensateBatteryVoltage(m, fmaxf(thrust, 0), battery), 65535);
  }
}

static void move(float dt) {
  float f[4];
  for (int m = 0; m < 4; ++m) {
    speeds[m] += (pwm[m] / 65535 * battery / 3.1f - speeds[m]) * dt / LAG;
    f[m] = MOST_THRUST * speeds[m] * speeds[m];
  }
  const float lift = f[0] + f[1] + f[2] + f[3];
  const float torque[3] = {ARM * (f[2] + f[3] - f[0] - f[1]) + 0.002f * lift, ARM * (f[1] + f[2] - f[0] - f[3]) - 0.001f * lift,
                           0.007f * (f[1] + f[3] - f[0] - f[2])};
  for (int axis = 0; axis < 3; ++axis) rates[axis] += torque[axis] / inertia[axis] * dt;

  const quaternion_t q = state.attitudeQuaternion;
  const float a = rates[0] * dt / 2, b = rates[1] * dt / 2, c = rates[2] * dt / 2;
  const float x = q.x + q.w * a + q.y * c - q.z * b, y = q.y + q.w * b + q.z * a - q.x * c;
  const float z = q.z + q.w * c + q.x * b - q.y * a, w = q.w - q.x * a - q.y * b - q.z * c;
  const float length = sqrtf(x * x + y * y + z * z + w * w), upright = 1 - 2 * (x * x + y * y);
  state.attitudeQuaternion = (quaternion_t){x / length, y / length, z / length, w / length};
  state.attitude = (attitude_t){DEGREES * atan2f(2 * (w * x + y * z), upright), DEGREES * asinf(2 * (x * z - w * y)),
                                DEGREES * atan2f(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))};

  Axis3f *v = &state.velocity, *p = &state.position;
  v->x += (2 * (x * z + w * y) * lift / MASS + 0.8f) * dt;
  v->y += 2 * (y * z - w * x) * lift / MASS * dt;
  v->z += (upright * lift / MASS - 9.8f) * dt;
  *p = (Axis3f){p->x + v->x * dt, p->y + v->y * dt, p->z + v->z * dt};
}

int controllerType = ControllerTypeMellinger; /* as Crazyswarm2 leaves it */
int paramGetVarId(const char *group, const char *name) { return !strcmp(group, "stabilizer") && !strcmp(name, "controller"); }
void paramSetInt(int id, int value) { controllerType = id ? value : controllerType; }

float fly(int ticks) {
  float farthest = 0;
  while (ticks--) {
    const sensorData_t sensors = {{DEGREES * rates[0], DEGREES * rates[1], DEGREES * rates[2]}};
    controllerOutOfTree(&control, &setpoint, &sensors, &state, ++step);
    distributePower();
    if (!held) move(1e-6f * tickUs);
    clockUs += tickUs;
    const Axis3f *p = &state.position, *t = &setpoint.position;
    const float distance = hypotf(hypotf(p->x - t->x, p->y - t->y), p->z - t->z);
    if (!(distance <= farthest)) farthest = distance;
  }
  return farthest;
}
