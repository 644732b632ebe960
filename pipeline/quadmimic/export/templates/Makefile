# Builds the Crazyflie's firmware with this controller: make CRAZYFLIE_BASE=/path/to/crazyflie-firmware
include $(or $(CRAZYFLIE_BASE),$(error Set CRAZYFLIE_BASE to a checkout of crazyflie-firmware))/tools/make/oot.mk
.DEFAULT_GOAL := all
