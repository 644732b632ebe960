/* A neural flight controller, exported by quadmimic from the model with hash {{ hash }}. */
#ifndef QUADMIMIC_H
#define QUADMIMIC_H

#ifdef __cplusplus
extern "C" {
#endif

#define QUADMIMIC_RATE_HZ {{ rate }}
#define QUADMIMIC_ROTORS {{ rotors }}
#define QUADMIMIC_HOVER_RPM {{ hover | literal }}

/* All the RAM that one drone needs. Keep it off a small stack. */
typedef struct {
  float memory[{{ memory }}];
  /* The rest is scratch. */
{% for name, size in program.rows.items() %}
  float {{ name }}[{{ size }}];
{% endfor %}
} quadmimic_state;

/* Call before each flight. */
void quadmimic_reset(quadmimic_state *self);

/* Call QUADMIMIC_RATE_HZ times a second. World z is up; the body is x forward, y left, z up.
 *
 * state:  position (m), quaternion (xyzw, body to world), velocity (m/s, world), rates (rad/s, body)
 * target: position (m), yaw (rad), velocity (m/s, world), roll, pitch and yaw rates (rad/s)
 *
 * Returns 0, or -1 with nothing changed if an input is not finite or the quaternion is zero.
 */
int quadmimic_step(quadmimic_state *self, const float state[13], const float target[10],
                   float rpm[QUADMIMIC_ROTORS]);

#ifdef __cplusplus
}
#endif
#endif
