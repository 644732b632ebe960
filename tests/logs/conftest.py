"""One simulated flight, and writers that save it as each autopilot would."""

import struct
import zlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from quadmimic import DSLPIDControl
from quadmimic.identification.from_logs import identify_logs
from quadmimic.maths import ARRAYS
from quadmimic.physics.airframe import GRAVITY, Airframe
from quadmimic.physics.plant import Plant
from quadmimic.physics.rotations import euler_angles, frame, to_body, to_world
from quadmimic.simulation.flight import Course, fly, resting_at

RATE = 100  # Hz
DOWN = np.array([[1], [-1], [-1]])
AUTOPILOT_ORDER = [0, 2, 3, 1]  # front right, back left, front left, back right: the X of PX4 and of ArduPilot


@dataclass(frozen=True)
class Flown:
    """Arrays of [channels, rows], in SI units with z up."""

    truth: Airframe
    time: np.ndarray
    position: np.ndarray
    quaternion: np.ndarray
    velocity: np.ndarray
    rates: np.ndarray
    force: np.ndarray
    rpm: np.ndarray
    targets: np.ndarray  # x, y, z and yaw

    @property
    def throttle(self):
        return self.rpm / self.truth.max_rpm

    @property
    def angles(self):
        return np.array(euler_angles(ARRAYS, frame(tuple(self.quaternion))))

    def after_resting(self, seconds, idle=0.1):
        """With time on the ground first, where the motors idle."""
        count = round(seconds * RATE)
        rest = {"position": self.position[:, 0] * [1, 1, 0], "quaternion": [0, 0, 0, 1], "force": [0, 0, GRAVITY]}
        rest |= {"velocity": [0] * 3, "rates": [0] * 3, "rpm": [idle * self.truth.max_rpm] * 4, "targets": [0] * 4}
        arrays = {name: np.hstack([np.tile(np.c_[row], count), getattr(self, name)]) for name, row in rest.items()}
        return replace(self, time=np.arange(count + len(self.time)) / RATE, **arrays)

    def table(self):
        """As `fly --log` writes it."""
        names = "t x y z qx qy qz qw vx vy vz p q r rpm_0 rpm_1 rpm_2 rpm_3 target_x target_y target_z target_yaw"
        values = [self.time, *self.position, *self.quaternion, *self.velocity, *self.rates, *self.rpm, *self.targets]
        return pd.DataFrame(dict(zip(names.split(), values, strict=True)))

    def variables(self):
        """By the Crazyflie firmware's names, in its units."""
        roll, pitch, yaw = np.degrees(self.angles)
        groups = {
            "acc": zip("xyz", self.force / GRAVITY, strict=True),
            "gyro": zip("xyz", np.degrees(self.rates), strict=True),
            "motor": zip(("m1", "m2", "m3", "m4"), np.round(65_535 * self.throttle), strict=True),
            "stateEstimate": zip(("x", "y", "z", "vx", "vy", "vz"), (*self.position, *self.velocity), strict=True),
            "stabilizer": {"roll": roll, "pitch": -pitch, "yaw": yaw}.items(),
            "ctrltarget": zip(("x", "y", "z", "yaw"), (*self.targets[:3], 0 * yaw + 40), strict=True),  # a yaw rate
            "controller": [("yaw", np.degrees(self.targets[3]))],
        }
        return {f"{group}.{name}": values for group, pairs in groups.items() for name, values in pairs}

    def write_usd(self, path, groups=("acc", "gyro", "motor"), version=2):
        """The motors are one event, and the rest another, 1 ms later."""
        chosen = {name: values for name, values in self.variables().items() if name.split(".")[0] in groups}
        events = {7: [name for name in chosen if "motor" in name], 0xFFFF: [n for n in chosen if "motor" not in n]}
        data = struct.pack("<BHH", 0xBC, version, len(events))
        for event, names in events.items():
            data += struct.pack("<H", event) + b"event\0" + struct.pack("<H", len(names))
            data += b"".join(f"{name}({'H' if event == 7 else 'f'})\0".encode() for name in names)
        records = []
        for row, time in enumerate(self.time + 20):
            for (event, names), (code, kind), at in zip(
                events.items(), (("H", int), ("f", float)), (0, 1e-3), strict=True
            ):
                stamp = ("I", round((time + at) * 1e3)) if version == 1 else ("Q", round((time + at) * 1e6))
                values = (kind(chosen[name][row]) for name in names)
                records.append(struct.pack(f"<H{stamp[0]}{len(names)}{code}", event, stamp[1], *values))
        data += b"".join(records)
        path.write_bytes(data + struct.pack("<I", zlib.crc32(data)))
        return path

    def write_cfclient(self, folder, started="20240301T10-00-20"):
        """A file a block. The pose comes at half the rate."""
        folder.mkdir(exist_ok=True)
        table = pd.DataFrame({"Timestamp": np.round(1000 * (self.time + 20)).astype(int), **self.variables()})
        blocks = {"imu": "acc|gyro", "motors": "motor|stabilizer", "pose": "stateE", "targets": "ctrl|controller"}
        for block, names in blocks.items():
            rows = table.filter(regex=f"Timestamp|{names}")[:: 2 if block == "pose" else 1]
            rows.to_csv(folder / f"{block}-{started}.csv", index=False)
        return folder

    def write_logger_folder(self, folder):
        folder.mkdir()
        world_rates = to_world(frame(tuple(self.quaternion)), tuple(self.rates))
        values = [*self.position, *self.velocity, *self.angles, *world_rates, *np.roll(self.rpm, 1, axis=1)]
        names = [
            "x",
            "y",
            "z",
            "vx",
            "vy",
            "vz",
            "r",
            "p",
            "ya",
            "wx",
            "wy",
            "wz",
            "rpm0-",
            "rpm1-",
            "rpm2-",
            "rpm3-",
            "pwm0-",
        ]
        for name, column in zip(names, [*values, self.rpm[0]], strict=True):
            np.savetxt(folder / f"{name}0.csv", np.c_[self.time, column], delimiter=",")
        return folder

    def write_ulog(self, path, bend=0.0, tachometers=(1, 1, 1, 1), layout=True, topics=None, **more_parameters):
        """`topics` are added, or with None taken out. One that is called "name 1" is that instance."""
        changed = topics or {}
        throttle, (x, y, z, w) = self.throttle[AUTOPILOT_ORDER], self.quaternion
        topics = {
            "sensor_combined": {"gyro_rad": DOWN * self.rates, "accelerometer_m_s2": DOWN * self.force},
            "vehicle_attitude": {"q": np.array([w, x, -y, -z])},
            "vehicle_local_position": dict(
                zip(("x", "y", "z", "vx", "vy", "vz"), (*DOWN * self.position, *DOWN * self.velocity), strict=True)
            ),
            "trajectory_setpoint": {"position": DOWN * self.targets[:3], "yaw": -self.targets[3]},
            "actuator_motors": {"control": np.vstack([bend * throttle**2 + (1 - bend) * throttle, np.nan * throttle])},
        }
        topics = {topic: fields for topic, fields in (topics | changed).items() if fields}
        parameters = {"THR_MDL_FAC": bend, "CA_ROTOR_COUNT": 4 * layout, **more_parameters}
        for number, rotor in enumerate(AUTOPILOT_ORDER):
            (forward, left), spin = self.truth.rotors[rotor], self.truth.spins[rotor]
            parameters |= {
                f"CA_ROTOR{number}_{k}": v for k, v in {"PX": forward, "PY": -left, "KM": -0.05 * spin}.items()
            }

        def message(kind, body):
            return struct.pack("<HB", len(body), ord(kind)) + body

        parts, rows = [b"ULog\x01\x12\x35\x01" + bytes(8), message("F", b"report:float esc_rpm;")], {}
        for topic, fields in topics.items():
            types = "".join(f"float{f'[{len(x)}]' * (x.ndim - 1)} {name};" for name, x in fields.items())
            parts.append(message("F", f"{topic.split()[0]}:uint64_t timestamp;{types}".encode()))
            rows[topic] = np.vstack(list(fields.values())).T.astype("<f4")
        parts.append(message("F", b"esc_status:uint64_t timestamp;report[4] esc;"))
        rows["esc_status"] = (self.rpm.T[:, AUTOPILOT_ORDER] * tachometers).astype("<f4")
        for name, value in parameters.items():
            key = f"float {name}".encode()
            parts.append(message("P", bytes([len(key)]) + key + struct.pack("<f", value)))
        for number, (topic, instance, *_) in enumerate(f"{each} 0".split() for each in rows):
            parts.append(message("A", struct.pack("<BH", int(instance), number) + topic.encode()))
        for row, time in enumerate(self.time + 50):
            for number, (topic, values) in enumerate(rows.items()):
                if row % {"vehicle_local_position": 2, "esc_status": 10}.get(topic, 1) == 0:
                    parts.append(message("D", struct.pack("<HQ", number, round(time * 1e6)) + values[row].tobytes()))
        path.write_bytes(b"".join(parts))
        return path

    def write_dataflash(self, path, frame_type=1, channels=(4, 3, 2, 1), every=None, **more_parameters):
        """As ArduCopter 4.6 does, with motors from 1,100 to 1,900 µs. `every` thins out messages, by name."""
        every = {"XKF1": 2, "ATT": 10} | (every or {})
        roll, pitch, yaw = np.degrees(DOWN * self.angles)
        wanted = DOWN * self.targets[:3]
        outputs = dict.fromkeys(range(1, 21), 0 * yaw) | {5: 1500 + 100 * np.sin(self.time)}
        outputs |= dict(zip(channels, np.round(1100 + 800 * self.throttle[AUTOPILOT_ORDER]), strict=True))
        groups = {"RCOU": range(1, 6), "RCO2": range(15, 19), "RCO3": range(19, 21)}
        angles = np.array([roll, pitch, yaw % 360, np.degrees(-self.targets[3]) % 360])
        messages = {
            "IMU": ("QBffffff", "I,GyrX,GyrY,GyrZ,AccX,AccY,AccZ", [0 * yaw, *DOWN * self.rates, *DOWN * self.force]),
            **{name: ("Q" + "H" * len(its), ",".join(f"C{n}" for n in its), [outputs[n] for n in its])
               for name, its in groups.items()},
            "ATT": ("QccCC", "Roll,Pitch,Yaw,DesYaw", np.round(100 * angles)),
            "ANG": ("Qffff", "Roll,Pitch,Yaw,DesYaw", angles),
            "XKF1": ("QBffffff", "C,VN,VE,VD,PN,PE,PD", [0 * yaw, *DOWN * self.velocity, *DOWN * self.position]),
            **{f"PSC{axis}": ("Qf", f"TP{axis}", [values]) for axis, values in zip("NED", wanted, strict=True)},
            "PARM": ("QNf", "Name,Value", []),
        }  # fmt: skip
        parts, packers = [], {}
        for kind, (name, (codes, columns, _)) in enumerate(messages.items(), 10):
            body = struct.Struct("<" + codes.replace("c", "h").replace("C", "H").replace("N", "16s"))
            texts = (name.encode(), codes.encode(), f"TimeUS,{columns}".encode())
            parts.append(b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", kind, body.size + 3, *texts))
            packers[name] = lambda *values, kind=kind, body=body: b"\xa3\x95" + bytes([kind]) + body.pack(*values)
        parameters = {"FRAME_CLASS": 1, "FRAME_TYPE": frame_type, "MOT_PWM_MIN": 1100, "MOT_PWM_MAX": 1900}
        parameters |= {f"SERVO{output}_FUNCTION": 33 + motor for motor, output in enumerate(channels)} | more_parameters
        parts += [packers["PARM"](0, name.encode(), value) for name, value in parameters.items()]
        for row, time in enumerate(np.round(1e6 * (self.time + 9)).astype(int)):
            for name, (codes, _, columns) in messages.items():
                if len(columns) and row % every.get(name, 1) == 0:
                    values = [
                        x[row] if code == "f" else int(x[row]) for code, x in zip(codes[1:], columns, strict=True)
                    ]
                    parts.append(packers[name](time, *values))
            parts.append(packers["IMU"](time, 1, *[7.0] * 6))  # a second, broken one
        path.write_bytes(b"".join(parts))
        return path


@pytest.fixture(scope="session")
def flown(cf2x):
    truth = replace(cf2x, mass=0.031, inertia=(1.7e-5, 1.5e-5, 2.9e-5), motor_lag=0.03, linear_drag=(0.3, 0.3, 0.2))
    time = np.arange(10 * RATE) / RATE
    sizes, speeds = np.c_[[0.3, 0.25, 0.15, 0.5]], np.c_[[1.9, 2.3, 3.1, 1.3]]
    targets = sizes * (np.sin(speeds * time) + 0.1 * np.sign(np.sin(1.7 * speeds * time))) + np.c_[[0, 0, 1, 0]]
    course = Course(Plant(truth), RATE, resting_at(*targets[:, 0]), np.pad(targets.T, ((0, 0), (0, 3)))[..., None])
    record = fly(DSLPIDControl(truth, gains="limited"), course, "twin")
    position, quaternion, velocity, rates = np.split(record.states[..., 0].T, [3, 7, 10])
    force = to_body(frame(tuple(quaternion)), tuple(np.gradient(velocity, time, axis=1) + np.c_[[0, 0, GRAVITY]]))
    rpm = np.clip(record.commands[..., 0].T, 0, truth.max_rpm)
    return Flown(truth, time, position, quaternion, velocity, rates, np.array(force), rpm, targets)


@pytest.fixture
def said():
    """What the readers said, a line at a time."""

    class Lines(list):
        def __contains__(self, words):
            return any(words in line for line in self)

    return Lines()


@pytest.fixture
def identified(flown, said):
    """Identifies logs of `flown`, and checks that the airframe flies as the true one does."""

    def identified(*paths, order=range(4), within=0.06, **options):
        found = identify_logs(paths, say=said.append, **options)
        said.extend(found.findings)
        airframe, truth = found.airframe, flown.truth

        def what_a_controller_uses(each):
            shows_top = "hover_throttle" not in airframe.assumed
            return [shows_top * each.max_rpm / each.hover_rpm, *each.agility * each.hover_rpm]

        assert what_a_controller_uses(airframe) == pytest.approx(what_a_controller_uses(truth), rel=within)
        assert airframe.motor_lag == pytest.approx(truth.motor_lag, abs=0.004)
        assert np.array_equal(np.sign(airframe.rotors), np.sign(truth.rotors)[list(order)])
        assert airframe.spins == tuple(truth.spins[rotor] for rotor in order)
        return airframe

    return identified
