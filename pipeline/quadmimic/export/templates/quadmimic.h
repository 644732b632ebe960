/* A neural flight controller, exported by quadmimic from the model with hash {{ hash }}. */
#ifndef QUADMIMIC_H
#define QUADMIMIC_H

#ifdef __cplusplus
extern "C" {
#endif

#define QUADMIMIC_RATE_HZ {{ graph.rate }}
#define QUADMIMIC_ROTORS {{ graph.airframe.rotors | length }}
#define QUADMIMIC_HOVER_RPM {{ graph.airframe.hover_rpm | literal }}
#define QUADMIMIC_SLICES {{ program.slices | length }}

/* The arrays' lengths. World z is up; the body is x forward, y left, z up. */
#define QUADMIMIC_STATE 13 /* position (m), quaternion (xyzw, body to world), velocity (m/s, world), rates (rad/s, body) */
#define QUADMIMIC_TARGET 10 /* position (m), yaw (rad), velocity (m/s, world), roll, pitch and yaw rates (rad/s) */
#define QUADMIMIC_FULL_TARGET 16 /* and then acceleration (m/s^2) and jerk (m/s^3), world; zeros where unknown */
{% if graph.unit == "throttle" %}
#define QUADMIMIC_COMMAND QUADMIMIC_ROTORS /* each motor's throttle, from 0 to 1 */
{% elif graph.unit == "rpm" %}
#define QUADMIMIC_COMMAND QUADMIMIC_ROTORS /* each rotor's speed (rpm) */
{% else %}
#define QUADMIMIC_COMMAND 4 /* thrust over mass (m/s^2), and rates (rad/s, body) */
{% endif %}
#define QUADMIMIC_MEMORY {{ graph.inputs.memory.size }}

/* Besides 0, a step returns one of these. */
#define QUADMIMIC_BAD_INPUT (-1) /* an input is not finite, or the quaternion is zero; nothing has changed */
#define QUADMIMIC_TOO_FAR (-2) /* a float cannot resolve the position; the command is written, but may rock the drone */
#define QUADMIMIC_FLOAT_RANGE {{ float_range | literal }} /* m along each axis, past which the drone is too far */

/* All the RAM that one drone needs. Keep it off a small stack. */
typedef struct {
  float memory[QUADMIMIC_MEMORY];
  double origin[3]; /* of the floats that quadmimic_track_double passes on */
  /* The rest is scratch. What is volatile, the compiler would otherwise hold on the stack. */
{% for name, size in program.scratch.items() %}
  {{ "volatile " if name == "numbers" else "" }}float {{ name }}[{{ size }}];
{% endfor %}
} quadmimic_state;

/* Call before each flight. */
void quadmimic_reset(quadmimic_state *self);

/* Call QUADMIMIC_RATE_HZ times a second. */
int quadmimic_step(quadmimic_state *self, const float state[QUADMIMIC_STATE], const float target[QUADMIMIC_TARGET],
                   float command[QUADMIMIC_COMMAND]);

/* The same, for a target whose acceleration, and perhaps jerk, is known. */
int quadmimic_track(quadmimic_state *self, const float state[QUADMIMIC_STATE],
                    const float target[QUADMIMIC_FULL_TARGET], float command[QUADMIMIC_COMMAND]);

/* The same in double precision, for positions at any distance, as in UTM. Keep to one precision through a flight. */
int quadmimic_track_double(quadmimic_state *self, const double state[QUADMIMIC_STATE],
                           const double target[QUADMIMIC_FULL_TARGET], float command[QUADMIMIC_COMMAND]);

/* quadmimic_track in parts, for a loop with short ticks. Call it with slice 0 to QUADMIMIC_SLICES - 1 and the
 * same inputs. Only the first can find bad input, and only the last writes the command or finds it too far. */
int quadmimic_slice(quadmimic_state *self, int slice, const float state[QUADMIMIC_STATE],
                    const float target[QUADMIMIC_FULL_TARGET], float command[QUADMIMIC_COMMAND]);

{% if status %}
/* What the controller has found out, as of its last whole step. */
typedef struct {
  int landed; /* the drone stands on the ground, and its rotors idle */
  int stale; /* the state has stopped changing, and the controller flies on its own prediction */
  int miswired; /* the drone has turned against its commands, as with a wrong motor order or wrong spins */
  float rotor_health[QUADMIMIC_ROTORS]; /* the share of its thrust that each gives; always 1 beneath a rate loop */
} quadmimic_findings;

quadmimic_findings quadmimic_get_status(const quadmimic_state *self);

{% endif %}
#ifdef __cplusplus
}
#endif
#endif
