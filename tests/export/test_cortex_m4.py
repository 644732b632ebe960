import shutil
import subprocess
from pathlib import Path

import pytest

from quadmimic.control.neural.model import load_model

HERE = Path(__file__).parent / "cortex_m4"
# What crazyflie-firmware 2026.08 gives the compiler, less its paths, names and debugging options.
FIRMWARE_FLAGS = (
    "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Os", "-std=gnu11", "-fno-math-errno",
    "-fno-strict-aliasing", "-fno-strict-overflow", "-fno-delete-null-pointer-checks", "-fomit-frame-pointer",
    "-fconserve-stack", "-ffunction-sections", "-fdata-sections", "-Wall", "-Wmissing-braces", "-Wdouble-promotion",
    "-Werror",
)  # fmt: skip
REAL_PID_EXTRA = 2_500  # instructions by which the real PID and battery compensation can exceed the stand-in's
QEMU = "qemu-system-arm -M mps2-an386 -nographic -nic none -semihosting -icount shift=0 -kernel"

pytestmark = pytest.mark.skipif(
    not (shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")),
    reason="needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm",
)


def gcc(folder, *arguments):
    subprocess.run(["arm-none-eabi-gcc", *FIRMWARE_FLAGS, *arguments], cwd=folder, check=True)


def emulate(folder, *arguments):
    linking = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", "-lm", "-o", "test.elf"]
    gcc(folder, HERE / "startup.c", *arguments, *linking)
    command = [*QEMU.split(), "test.elf"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, input="").stdout


@pytest.mark.parametrize("name", ["rpm", "rates", "sliced"])
def test_no_tick_takes_over_40_000_instructions(glued, tmp_path, name):
    printed = emulate(tmp_path, HERE / "ticks.c", "-Wl,--wrap=controllerOutOfTree", *glued(name)[1])
    ticks_flown, instructions = map(int, printed.split())
    print(f"{name}: {instructions} instructions in the longest tick")
    assert ticks_flown > 1200
    assert load_model("universal").multiply_adds < instructions <= 40_000 - REAL_PID_EXTRA


def test_universal_fits_the_crazyflie_and_passes_its_self_test(glued, tmp_path):
    folder, (*includes, step, glue) = glued("rpm")[0], glued("rpm")[1][:4]
    gcc(tmp_path, *includes, step, glue, "-c", "-fstack-usage")
    # With the parts of libm that it calls, though the firmware has most of them already.
    alone = ["-nostartfiles", "--specs=nano.specs", "-Wl,-e,controllerOutOfTree,--unresolved-symbols=ignore-all"]
    alone.append("-Wl,--gc-sections")  # as the firmware does, which drops the entry in double precision
    gcc(tmp_path, *tmp_path.glob("*.o"), *alone, "-lm", "-o", "alone.elf")
    sizes = subprocess.check_output(["arm-none-eabi-size", "alone.elf"], cwd=tmp_path)
    text, data, zeroed = map(int, sizes.split()[6:9])
    frames = [line.split() for path in tmp_path.glob("*.su") for line in path.read_text().splitlines()]
    sizes = {name.rpartition(":")[2]: int(size) for name, size, _ in frames}
    # The deepest calls go through the glue and a slice to one helper. The glue uses no other entry of the library.
    helper = max(size for name, size in sizes.items() if not name.startswith(("quadmimic_", "controllerOutOfTree")))
    stack = sizes["controllerOutOfTree"] + sizes["quadmimic_slice"] + helper
    print(f"flash {text + data}, RAM {data + zeroed}, and at most {stack} of stack")
    assert text + data <= 84 * 1024 and data + zeroed + stack <= 10 * 1024
    assert stack <= 900  # half of the stabilizer task's
    assert emulate(tmp_path, *includes, "quadmimic.o", folder / "selftest.c").startswith("passed")
