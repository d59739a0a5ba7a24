/* Stands in for libnvidia-ml.so.1. FAKE_NVML has a letter for each device: `e`
 * counts energy at 200 W, `p` gives only power, 50 W, `n` gives neither, and
 * `l` is lost. If it is a number instead, starting fails with that error.
 * Starting leaves the file nvml-started, as a real start leaves GPUs awake. */
#include "../spin.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, GPU_IS_LOST = 15 };

int nvmlInitWithFlags(unsigned flags) {
  (void)flags;
  fclose(fopen("nvml-started", "w"));
  return atoi(getenv("FAKE_NVML"));
}

int nvmlDeviceGetCount_v2(unsigned *count) {
  *count = strlen(getenv("FAKE_NVML"));
  return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char **device) {
  *device = getenv("FAKE_NVML") + index;
  return **device == 'l' ? GPU_IS_LOST : SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, const char **device) {
  unsigned bus;
  if (sscanf(address, "0000:%x:00.0", &bus) != 1)
    return NOT_SUPPORTED;
  return nvmlDeviceGetHandleByIndex_v2(bus - 1, device);
}

int nvmlDeviceGetTotalEnergyConsumption(const char *device,
                                        unsigned long long *millijoules) {
  *millijoules = (1ull << 40) + seconds_on(CLOCK_MONOTONIC) * 200e3;
  return *device == 'e' ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetPowerUsage(const char *device, unsigned *milliwatts) {
  *milliwatts = 50000;
  return *device == 'n' ? NOT_SUPPORTED : SUCCESS;
}
