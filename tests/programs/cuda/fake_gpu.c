/* Stands in for both libcuda.so.1 and libnvidia-ml.so.1. While a launch is in
 * flight it draws 60 W and 1 W for each block, up to 160 W, and otherwise 10 W.
 * The first launch of a new shape still reads as idle, as a slow sensor does.
 * FAKE_GPU may name a fault: absent, unmetered, stuck, busy or crashes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID = 1, NOT_SUPPORTED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101 };
enum { NO_CONTEXT = 201, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700 };

#define BUS "0000:3B:00.0"
#define BASE (UINT64_C(7) << 40)

static char *module;
static void *current;
static size_t allocated;
static unsigned in_flight, last_shape, shapes, settled;

static int fault(const char *name) { return !strcmp(getenv("FAKE_GPU"), name); }

int cuInit(unsigned flags) { return flags || fault("absent") ? NO_DEVICE : 0; }

int cuGetErrorName(int status, const char **name) {
  *name = status == NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
  return !*name;
}

int cuDeviceGet(int *device, int index) {
  *device = 5;
  return index ? INVALID_DEVICE : 0;
}

int cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, size, "NVIDIA GeForce RTX 3070");
  return device != 5;
}

int cuDeviceGetPCIBusId(char *id, int size, int device) {
  snprintf(id, size, BUS);
  return device != 5;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == 16 ? 46 : attribute == 75 ? 8 : attribute == 76 ? 6 : 0;
  return device != 5 || !*value;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  *context = &current;
  return device != 5;
}

int cuCtxSetCurrent(void *context) {
  current = context;
  return context != &current;
}

int cuModuleLoadData(char **loaded, const char *ptx) {
  *loaded = module = strdup(ptx);
  return !current ? NO_CONTEXT : !strstr(ptx, ".target sm_86");
}

int cuModuleGetFunction(char **function, char *loaded, const char *name) {
  *function = strstr(loaded, name);
  return *function ? 0 : NOT_FOUND;
}

int cuFuncGetAttribute(int *value, int attribute, const char *function) {
  *value = attribute == 4 ? 24 : 0;
  return function < module || (attribute != 4 && attribute != 1);
}

int cuMemAlloc_v2(uint64_t *address, size_t size) {
  *address = BASE + allocated;
  allocated += size;
  return 0;
}

int cuMemcpyHtoD_v2(uint64_t address, const float *data, size_t size) {
  return address < BASE || address + size > BASE + allocated || !data[1];
}

int cuLaunchKernel(const char *function, unsigned gx, unsigned gy, unsigned gz,
                   unsigned bx, unsigned by, unsigned bz, unsigned shared,
                   void *stream, void **arguments, void **extra) {
  uint64_t in = *(uint64_t *)arguments[0], out = *(uint64_t *)arguments[1];
  uint64_t bytes = 4 * (*(unsigned *)arguments[2] + UINT64_C(1));
  if (strncmp(function, "_Z", 2) || shared || stream || extra ||
      bx * by * bz > 1024 || !*(unsigned *)arguments[3])
    return INVALID;
  if (in < BASE || in + bytes > out || out + bytes > BASE + allocated)
    return ILLEGAL_ADDRESS;
  in_flight = gx * gy * gz;
  settled = in_flight + bx == last_shape;
  last_shape = in_flight + bx;
  shapes += !settled;
  return 0;
}

int cuCtxSynchronize(void) {
  in_flight = 0;
  return fault("crashes") && shapes > 2 ? ILLEGAL_ADDRESS : 0;
}

int nvmlInitWithFlags(unsigned flags) { return flags; }

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, void **device) {
  *device = &in_flight;
  return strcmp(id, BUS) != 0;
}

int nvmlDeviceGetUtilizationRates(void *device, unsigned percentages[2]) {
  percentages[0] = percentages[1] = fault("busy") ? 80 : 0;
  return device != &in_flight;
}

int nvmlDeviceGetPowerUsage(const unsigned *blocks, unsigned *milliwatts) {
  unsigned busy = 60 + (*blocks < 100 ? *blocks : 100);
  *milliwatts = 1000 * (*blocks && settled && !fault("stuck") ? busy : 10);
  return fault("unmetered") ? NOT_SUPPORTED : 0;
}
