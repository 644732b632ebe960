# Builds the Crazyflie's firmware with this controller: make CRAZYFLIE_BASE=/path/to/crazyflie-firmware
include $(or $(CRAZYFLIE_BASE),$(error Set CRAZYFLIE_BASE to a checkout of crazyflie-firmware))/tools/make/oot.mk
.DEFAULT_GOAL := all

# Firmware for another platform halts as it starts. To change it, first make cf21bl_defconfig for the Brushless, or
# cf2_defconfig for any other Crazyflie 2.x.
all: | build/.config
build/.config:
	$(MAKE) {{ platform }}_defconfig
