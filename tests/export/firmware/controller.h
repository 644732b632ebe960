/* Just enough of the firmware's interface for the glue: only the names that it uses. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define RATE_MAIN_LOOP 1000
#define PARAM_GROUP_START(name)
#define PARAM_GROUP_STOP(name)
#define PARAM_ADD(type, name, address) void *const parameter_##name = address;

typedef uint32_t stabilizerStep_t;
typedef struct { float x, y, z; } triple;
typedef struct { float x, y, z, w; } quaternion_t;
typedef struct { triple gyro; } sensorData_t;
typedef struct { triple position; quaternion_t attitudeQuaternion; triple velocity; } state_t;
enum { modeDisable, modeAbs, controlModeLegacy = 0, controlModeForce = 2 };
typedef struct { int x, y, z, yaw; } setpoint_mode_t;
typedef struct { triple position; struct { float yaw; } attitude; triple velocity; setpoint_mode_t mode; } setpoint_t;
typedef struct { float normalizedForces[4]; int controlMode; } control_t;

static inline void controllerPidInit(void) {}
static inline bool controllerPidTest(void) { return true; }
static inline void controllerPid(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors,
                                 const state_t *state, stabilizerStep_t step) {
  control->controlMode = controlModeLegacy;
}
static inline float pmGetBatteryVoltage(void) { return 3.6f; }
/* Like the firmware's, it takes a thrust to a PWM that depends on the battery. */
static inline float motorsCompensateBatteryVoltage(uint32_t motor, float thrust, float voltage) {
  return 65535.0f * __builtin_sqrtf(thrust / 65535.0f) * 3.6f / voltage;
}
