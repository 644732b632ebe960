"""What works with NumPy and h5py alone, as after `pip install --no-deps .`."""

import re
import subprocess
import sys

import pytest

WITHOUT_OTHER_PACKAGES = """
import sys

class Absent:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "numpy", "h5py", "quadmimic"} and name[0] != "_":
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Absent())
"""
FLIGHTS = """
import numpy as np
from quadmimic import Limits, NNControl, Reference, State

commands = []
for airframe, position in (("x500", [0, 0, 1]), (["cf2x", "x500", "racer"], np.eye(3))):
    controller = NNControl(airframe=airframe, limits=Limits(speed=2.0))
    for step in range(5):
        command = controller.step(State(position, velocity=(0.01 * step, 0, 0)), Reference((0.5, 0, 1.2)), 0.01)
    commands += [*np.ravel(command), *np.ravel(controller.status.rotor_health)]
"""
COMMANDS = ("dataset", "tune", "finetune agile", "evaluate agile", "fly agile", "export agile --format=c")


@pytest.fixture
def light(tmp_path):
    def run(script):
        command = [sys.executable, "-c", WITHOUT_OTHER_PACKAGES + script]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_a_simulator_is_measured_and_flown(light, root):
    example = str(root / "examples/custom_simulator.py")
    printed = light(f"import runpy; runpy.run_path({example!r}, run_name='__main__')").stdout
    assert float(printed.split("Final error:")[1].split()[0]) < 0.01


def test_one_drone_and_a_swarm_get_the_commands_that_machine_code_gives(light):
    exec(FLIGHTS, full := {})
    printed = light(f"{FLIGHTS}\nprint(*commands)\nassert 'llvmlite' not in sys.modules").stdout
    assert list(map(float, printed.split())) == pytest.approx(full["commands"], rel=1e-4)


def test_each_command_names_the_package_that_it_lacks(light, root):
    done = light(f"from quadmimic.cli.main import main; print(*(main(each.split()) for each in {COMMANDS}))")
    assert done.stdout.split() == ["2"] * len(COMMANDS)
    named = re.findall(r"This needs (\S+), which is not installed.*pip install \.", done.stderr)
    assert len(named) == len(COMMANDS)
    assert all(f'"{package}' in (root / "pyproject.toml").read_text() for package in named)
