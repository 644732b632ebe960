/* A stand-in for Bitcraze's firmware, with only the names that the glue uses. Every header of theirs is this one. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#ifndef OLD_FIRMWARE
#define WORKER_TASK_PRI 1
#endif
#define CONFIG_ENABLE_THRUST_BAT_COMPENSATED 1
#define RATE_MAIN_LOOP 1000
#define ATTITUDE_RATE 500
#define RATE_DO_EXECUTE(rate, step) ((step) % (RATE_MAIN_LOOP / (rate)) == 0)
#define PARAM_GROUP_START(name)
#define PARAM_GROUP_STOP(name)
#define PARAM_ADD(type, name, address) void *const quadmimic_##name = address;
#define PARAM_ADD_WITH_CALLBACK(type, name, address, callback) \
  PARAM_ADD(type, name, address) void quadmimic_##name##_was_set(void) { callback(); }
#define LOG_GROUP_START PARAM_GROUP_START
#define LOG_GROUP_STOP PARAM_GROUP_STOP
#define LOG_ADD PARAM_ADD

typedef uint32_t stabilizerStep_t;
typedef struct { float x, y, z; } Axis3f, velocity_t;
typedef struct { float x, y, z, w; } quaternion_t;
typedef struct { float roll, pitch, yaw; } attitude_t; /* degrees, with pitch inverted */
typedef struct { Axis3f gyro; } sensorData_t;
typedef struct { attitude_t attitude; quaternion_t attitudeQuaternion; Axis3f position, velocity; } state_t;
enum { modeDisable, modeAbs, controlModeLegacy = 0, controlModeForce = 2 };
typedef struct {
  uint32_t timestamp;
  attitude_t attitude, attitudeRate;
  quaternion_t attitudeQuaternion;
  Axis3f position, velocity, acceleration, jerk;
  struct { int x, y, z, yaw, quat; } mode;
} setpoint_t;
typedef struct {
  union {
    struct { int16_t roll, pitch, yaw; float thrust; };
    float normalizedForces[4];
  };
  int controlMode;
} control_t;

enum { ControllerTypeMellinger = 2, ControllerTypeOot = 6 };
int paramGetVarId(const char *group, const char *name);
void paramSetInt(int id, int value);

void controllerOutOfTreeInit(void);
void controllerOutOfTree(control_t *, const setpoint_t *, const sensorData_t *, const state_t *, stabilizerStep_t);

void controllerPidInit(void);
bool controllerPidTest(void);
void controllerPid(control_t *, const setpoint_t *, const sensorData_t *, const state_t *, stabilizerStep_t);
void velocityController(float *thrust, attitude_t *, const Axis3f *velocity, const state_t *);
void positionControllerResetAllPID(float x, float y, float z);
void positionControllerResetAllfilters(void);
void attitudeControllerResetAllPID(float roll, float pitch, float yaw);
void attitudeControllerCorrectRatePID(float p, float q, float r, float wantedP, float wantedQ, float wantedR);
void attitudeControllerGetActuatorOutput(int16_t *roll, int16_t *pitch, int16_t *yaw);

float motorsCompensateBatteryVoltage(uint32_t motor, float thrust, float voltage);
float pmGetBatteryVoltage(void);
uint64_t usecTimestamp(void);
