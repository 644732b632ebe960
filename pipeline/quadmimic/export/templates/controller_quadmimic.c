/* quadmimic as the Crazyflie firmware's out-of-tree controller. THIS HAS NOT FLOWN ON HARDWARE.
 *
 * The stock PID flies until the parameter quadmimic.enable is 1, and again as soon as it is 0.
 * The log variable quadmimic.flying is 1 while the network flies, and quadmimic.status says why it does not.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "autoconf.h"
#include "config.h"

/* The firmware defines no version. This task came with 2025.12, a few weeks after force mode. */
#ifndef WORKER_TASK_PRI
#error "quadmimic needs crazyflie-firmware 2025.12 or later. Before it, force mode does nothing and the motors would freeze."
#elif !defined(CONFIG_ENABLE_THRUST_BAT_COMPENSATED)
#error "quadmimic needs the firmware's thrust curve. Enable CONFIG_ENABLE_THRUST_BAT_COMPENSATED, as it is by default."
#endif

#include "attitude_controller.h"
#include "controller.h"
#include "controller_pid.h"
#include "log.h"
#include "motors.h"
#include "param.h"
#include "pm.h"
#include "usec_time.h"

#include "../quadmimic.h"
#include "handback.h"

#define RADIANS 0.017453293f /* in a degree */
#define FULL_THRUST 65535.0f
#define PERIOD_US (1000000 / QUADMIMIC_RATE_HZ)
#define HALF_TICK_US (500000 / RATE_MAIN_LOOP)
#define LOADED_US 1000000 /* after this long in flight the battery's voltage is that under load */
#define OLDEST_SETPOINT_US 100000 /* a moving setpoint is carried forward no further */
#define JERK_SECONDS 0.03f /* over which the radio's uneven timing is averaged */

typedef enum { DISABLED = 0, NO_POSE = 2{% for each in verdicts %}, {{ each.name }} = {{ each.value }}{% endfor %} } status_t;

static uint8_t enable = 0;
static float hoverPwm = {{ hover_pwm | literal }}; /* as logged in motor.m1 to motor.m4 */
static float maxStray = 0.5f; /* m further from the target than the drone has been */
static float maxTilt = 75.0f; /* degrees */

static uint8_t status = DISABLED;
static uint8_t flying = 0; /* whether the motors follow the network, which is from its first command */
static uint32_t startedUs, dueUs, setpointUs, setpointStamp;
static float voltage, hoverThrust, setpointJerk[3], supervisor[{{ supervisor_memory }}];
static bool loaded;

static quadmimic_state network;
static int slice;
static float measured[QUADMIMIC_STATE], target[QUADMIMIC_FULL_TARGET], command[QUADMIMIC_COMMAND];

/* The firmware's thrust is a force, which its battery compensation turns into PWM. This settles on the thrust that
 * becomes hoverPwm. Once the network is under way the voltage is held, and the firmware makes up for the drain. */
static void findHoverThrust(uint32_t now) {
  loaded = status == FLYING && (loaded || now - startedUs > LOADED_US);
  if (!loaded) voltage += 0.01f * (pmGetBatteryVoltage() - voltage); /* the stabilizer's own filter */
  hoverThrust += 0.5f * (hoverPwm - motorsCompensateBatteryVoltage(0, hoverThrust, voltage));
  hoverThrust = fminf(fmaxf(hoverThrust, 0.0f), FULL_THRUST);
}

/* Anything less, such as a stop, a velocity or the supervisor's override, is the PID's to handle. */
static bool isPose(const setpoint_t *setpoint) {
  return setpoint->mode.x == modeAbs && setpoint->mode.y == modeAbs && setpoint->mode.z == modeAbs &&
         (setpoint->mode.yaw == modeAbs || (setpoint->mode.yaw == modeDisable && setpoint->mode.quat == modeAbs));
}

/* The quaternion and the gyro are x forward, y left, z up, as ours are. state->attitude's pitch is inverted. */
static void readState(const sensorData_t *sensors, const state_t *state) {
  const quaternion_t *q = &state->attitudeQuaternion;
  const float values[QUADMIMIC_STATE] = {
      state->position.x, state->position.y, state->position.z, q->x, q->y, q->z, q->w,
      state->velocity.x, state->velocity.y, state->velocity.z,
      RADIANS * sensors->gyro.x, RADIANS * sensors->gyro.y, RADIANS * sensors->gyro.z};
  for (int i = 0; i < QUADMIMIC_STATE; ++i) measured[i] = values[i];
}

/* Full-state setpoints have no jerk. It is found here, from one to the next, because steps fall between them. */
static void receive(const setpoint_t *setpoint, uint32_t now) {
  static float last[3], change[3], span;
  const float acceleration[3] = {setpoint->acceleration.x, setpoint->acceleration.y, setpoint->acceleration.z};
  const float given[3] = {setpoint->jerk.x, setpoint->jerk.y, setpoint->jerk.z};
  const float interval = 1e-6f * (float)(now - setpointUs), kept = JERK_SECONDS / (JERK_SECONDS + interval);
  span = kept * span + interval;
  for (int axis = 0; axis < 3; ++axis) {
    change[axis] = kept * change[axis] + acceleration[axis] - last[axis];
    if (!isfinite(change[axis])) change[axis] = 0.0f;
    last[axis] = acceleration[axis];
    setpointJerk[axis] = setpoint->mode.quat == modeAbs ? change[axis] / fmaxf(span, JERK_SECONDS) : given[axis];
  }
  setpointStamp = setpoint->timestamp;
  setpointUs = now;
}

/* Setpoints come on a clock of their own, so each is carried forward by its `age` in seconds.
 * Roll and pitch rates are left out: the network works them out from the path. */
static void readTarget(const setpoint_t *setpoint, float age) {
  const quaternion_t *q = &setpoint->attitudeQuaternion;
  const float yaw = setpoint->mode.yaw == modeAbs
                        ? RADIANS * setpoint->attitude.yaw
                        : atan2f(2.0f * (q->w * q->z + q->x * q->y), 1.0f - 2.0f * (q->y * q->y + q->z * q->z));
  const float path[3][4] = {
      {setpoint->position.x, setpoint->velocity.x, setpoint->acceleration.x, setpointJerk[0]},
      {setpoint->position.y, setpoint->velocity.y, setpoint->acceleration.y, setpointJerk[1]},
      {setpoint->position.z, setpoint->velocity.z, setpoint->acceleration.z, setpointJerk[2]}};
  for (int axis = 0; axis < 3; ++axis) {
    const float position = path[axis][0], velocity = path[axis][1], acceleration = path[axis][2], jerk = path[axis][3];
    target[axis] = position + age * (velocity + 0.5f * age * acceleration);
    target[4 + axis] = velocity + age * (acceleration + 0.5f * age * jerk);
    target[10 + axis] = acceleration + age * jerk;
    target[13 + axis] = jerk;
  }
  target[9] = RADIANS * setpoint->attitudeRate.yaw;
  target[3] = yaw + age * target[9];
}

/* Generated from quadmimic.control.supervisor, which also decides when the MAVLink link hands back. */
static int supervise(float *memory, const float *state, const float *target, float stray, float tilt) {
{% for statement in supervisor %}
  {{ statement }}
{% endfor %}
}

/* Takes a step's inputs, and says whether the network should go on. */
static status_t beginStep(const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state, uint32_t now) {
  const uint32_t age = now - setpointUs;
  readState(sensors, state);
  readTarget(setpoint, 1e-6f * (float)(age < OLDEST_SETPOINT_US ? age : OLDEST_SETPOINT_US));
  return (status_t)supervise(supervisor, measured, target, maxStray, RADIANS * maxTilt);
}

/* The stabilizer's ticks follow the gyro's clock and can be missed, so steps are due by the time. */
static bool isDue(uint32_t now) {
  const int32_t late = (int32_t)(now + HALF_TICK_US - dueUs);
  if (late < 0 && late >= -PERIOD_US) return false;
  dueUs = (late < 0 || late > PERIOD_US / 2 ? now : dueUs) + PERIOD_US; /* after a stall or usec.reset, start afresh */
  return true;
}

/* At most one slice of a step. */
static status_t advance(const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state, uint32_t now) {
  if (status != FLYING) {
    quadmimic_reset(&network);
    slice = 0;
    startedUs = dueUs = now;
    for (int i = 0; i < {{ supervisor_memory }}; ++i) supervisor[i] = 0.0f;
  }
  if (slice == 0) {
    if (!isDue(now)) return FLYING;
    const status_t verdict = beginStep(setpoint, sensors, state, now);
    if (verdict != FLYING) return verdict;
  }
  if (quadmimic_slice(&network, slice, measured, target, command) != 0) return BAD_INPUT;
  slice = (slice + 1) % QUADMIMIC_SLICES;
  if (slice == 0) {
    if (!isfinite(command[0] + command[1] + command[2] + command[3])) return BAD_INPUT;
    flying = 1;
  }
  return FLYING;
}

{% if output == "rpm" %}
/* Motors M1 to M4 are our rotors 0 to 3. */
static void drive(control_t *control) {
  control->controlMode = controlModeForce;
  for (int motor = 0; motor < QUADMIMIC_ROTORS; ++motor) {
    const float speed = command[motor] / QUADMIMIC_HOVER_RPM;
    control->normalizedForces[motor] = fminf(speed * speed * hoverThrust / FULL_THRUST, 1.0f);
  }
}
{% else %}
/* The firmware's own rate loop, whose pitch and yaw are inverted. In roll and pitch it is among the stiffest that the
 * network was trained under. Showing it a share of the error brings it to the middle of that range. */
static void drive(control_t *control, const sensorData_t *sensors, stabilizerStep_t step) {
  if (RATE_DO_EXECUTE(ATTITUDE_RATE, step)) {
    const Axis3f *gyro = &sensors->gyro;
    const float roll = gyro->x + {{ rate_share | literal }} * (command[1] / RADIANS - gyro->x);
    const float pitch = gyro->y + {{ rate_share | literal }} * (command[2] / RADIANS - gyro->y);
    attitudeControllerCorrectRatePID(gyro->x, -gyro->y, gyro->z, roll, -pitch, command[3] / RADIANS);
  }
  control->controlMode = controlModeLegacy;
  attitudeControllerGetActuatorOutput(&control->roll, &control->pitch, &control->yaw);
  control->yaw = -control->yaw;
  control->thrust = fminf(command[0] / {{ gravity | literal }} * hoverThrust, FULL_THRUST);
}
{% endif %}

void controllerOutOfTreeInit(void) {
  controllerPidInit();
  status = DISABLED;
  flying = 0;
  voltage = 4.2f;
  hoverThrust = hoverPwm;
  handbackInit();
}

bool controllerOutOfTreeTest(void) { return controllerPidTest(); }

/* Called at RATE_MAIN_LOOP. */
void controllerOutOfTree(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors,
                         const state_t *state, const stabilizerStep_t step) {
  /* The PID keeps its last output in `control` between its own updates, and that is a union, so it has a copy. */
  static control_t stock;
  const uint32_t now = (uint32_t)usecTimestamp();
  if (setpoint->timestamp != setpointStamp) receive(setpoint, now);
  findHoverThrust(now);

  if (!enable) {
    status = DISABLED;
  } else if (status < BAD_INPUT) { /* after a fault the network waits for enable to be 0, and 1 again */
    status = isPose(setpoint) ? advance(setpoint, sensors, state, now) : NO_POSE;
  }
  if (flying && status != FLYING) {
    flying = 0;
    handBack(&stock, setpoint, sensors, state);
  }

  if (flying) {
    drive(control{{ "" if output == "rpm" else ", sensors, step" }});
  } else {
    controllerPid(&stock, setpoint, sensors, state, step);
    *control = stock;
  }
  handbackObserve(control, state, hoverThrust);
}

/* The firmware calls only the controller that stabilizer.controller names, and Crazyswarm2 sets that to Mellinger. */
static void selectThisController(void) {
  if (enable) paramSetInt(paramGetVarId("stabilizer", "controller"), ControllerTypeOot);
}

PARAM_GROUP_START(quadmimic)
PARAM_ADD_WITH_CALLBACK(PARAM_UINT8, enable, &enable, selectThisController)
PARAM_ADD(PARAM_FLOAT, hoverPwm, &hoverPwm)
PARAM_ADD(PARAM_FLOAT, maxStray, &maxStray)
PARAM_ADD(PARAM_FLOAT, maxTilt, &maxTilt)
PARAM_GROUP_STOP(quadmimic)

LOG_GROUP_START(quadmimic)
LOG_ADD(LOG_UINT8, flying, &flying)
LOG_ADD(LOG_UINT8, status, &status)
LOG_GROUP_STOP(quadmimic)
