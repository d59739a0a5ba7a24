// Registers devices that qemu lacks with the kernel's own frameworks, which
// then check permissions, send udev's events and account locked memory as they
// do for hardware. Every meter reads 10 W, and the trace stays empty.

#include <linux/hwmon.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/powercap.h>

MODULE_LICENSE("Dual MIT/GPL");
MODULE_DESCRIPTION("Stand-ins for RAPL and Intel PT");

static u64 energy_uj(void) { return ktime_get_ns() / 100; }

// RAPL in the powercap class.

#define RANGE_UJ 262143328850ULL

static int zone_energy(struct powercap_zone *zone, u64 *uj) {
  *uj = energy_uj() % RANGE_UJ;
  return 0;
}
static int zone_range(struct powercap_zone *zone, u64 *uj) {
  *uj = RANGE_UJ;
  return 0;
}
static int no_get(struct powercap_zone *zone, int id, u64 *value) {
  return -ENODATA;
}
static int no_set(struct powercap_zone *zone, int id, u64 value) {
  return -ENODATA;
}

static const struct powercap_zone_ops zone_ops = {
    .get_energy_uj = zone_energy, .get_max_energy_range_uj = zone_range};
static const struct powercap_zone_constraint_ops no_constraints = {
    .get_power_limit_uw = no_get,
    .set_power_limit_uw = no_set,
    .get_time_window_us = no_get,
    .set_time_window_us = no_set};

static int add_powercap(void) {
  struct powercap_zone *package;
  struct powercap_control_type *type =
      powercap_register_control_type(NULL, "intel-rapl", NULL);
  if (IS_ERR(type))
    return PTR_ERR(type);
  package = powercap_register_zone(NULL, type, "package-0", NULL, &zone_ops, 0,
                                   &no_constraints);
  if (IS_ERR(package))
    return PTR_ERR(package);
  return PTR_ERR_OR_ZERO(powercap_register_zone(NULL, type, "core", package,
                                                &zone_ops, 0, &no_constraints));
}

// AMD's RAPL in the hwmon class, for root alone.

static ssize_t energy1_input_show(struct device *device,
                                  struct device_attribute *file, char *text) {
  return sysfs_emit(text, "%llu\n", energy_uj());
}
static ssize_t energy1_label_show(struct device *device,
                                  struct device_attribute *file, char *text) {
  return sysfs_emit(text, "Esocket0\n");
}
static DEVICE_ATTR_ADMIN_RO(energy1_input);
static DEVICE_ATTR_RO(energy1_label);
static struct attribute *socket_attrs[] = {&dev_attr_energy1_input.attr,
                                           &dev_attr_energy1_label.attr, NULL};
ATTRIBUTE_GROUPS(socket);

static int add_hwmon(void) {
  struct device *parent = root_device_register("amd_energy");
  if (IS_ERR(parent))
    return PTR_ERR(parent);
  return PTR_ERR_OR_ZERO(hwmon_device_register_with_groups(
      parent, "amd_energy", NULL, socket_groups));
}

// What the two sources of perf events share.

static int take_own(struct perf_event *event) {
  return event->attr.type == event->pmu->type ? 0 : -ENOENT;
}
static void do_nothing(struct perf_event *event, int flags) {}

// RAPL as a perf event.

static int power_add(struct perf_event *event, int flags) {
  local64_set(&event->hw.prev_count, energy_uj());
  return 0;
}
static void power_read(struct perf_event *event) {
  u64 now = energy_uj();
  local64_add(now - local64_xchg(&event->hw.prev_count, now), &event->count);
}

PMU_FORMAT_ATTR(event, "config:0-7");
PMU_EVENT_ATTR_STRING(cpumask, cpumask, "0");
// clang-format off
PMU_EVENT_ATTR_STRING(energy-pkg, package, "event=0x02");
PMU_EVENT_ATTR_STRING(energy-pkg.unit, unit, "Joules");
PMU_EVENT_ATTR_STRING(energy-pkg.scale, scale, "1e-6");
// clang-format on

#define FOLDER(title, ...)                                                     \
  &(struct attribute_group) {                                                  \
    .name = title, .attrs = (struct attribute *[]){__VA_ARGS__, NULL},         \
  }

static const struct attribute_group *power_folders[] = {
    FOLDER(NULL, &cpumask.attr.attr), FOLDER("format", &format_attr_event.attr),
    FOLDER("events", &package.attr.attr, &unit.attr.attr, &scale.attr.attr),
    NULL};

static struct pmu power = {.attr_groups = power_folders,
                           .task_ctx_nr = perf_invalid_context,
                           .capabilities = PERF_PMU_CAP_NO_EXCLUDE,
                           .event_init = take_own,
                           .add = power_add,
                           .del = do_nothing,
                           .start = do_nothing,
                           .stop = do_nothing,
                           .read = power_read};

// Intel PT. The bits are those of IA32_RTIT_CTL.

static int trace_add(struct perf_event *event, int flags) { return 0; }
static void trace_read(struct perf_event *event) {}
static void *trace_buffer(struct perf_event *event, void **pages, int count,
                          bool overwrite) {
  return pages;
}
static void trace_free(void *buffer) {}

PMU_FORMAT_ATTR(pt, "config:0");
PMU_FORMAT_ATTR(mtc, "config:9");
PMU_FORMAT_ATTR(tsc, "config:10");
PMU_FORMAT_ATTR(noretcomp, "config:11");
PMU_FORMAT_ATTR(branch, "config:13");
PMU_FORMAT_ATTR(mtc_period, "config:14-17");

static const struct attribute_group *trace_folders[] = {
    FOLDER("format", &format_attr_pt.attr, &format_attr_mtc.attr,
           &format_attr_tsc.attr, &format_attr_noretcomp.attr,
           &format_attr_branch.attr, &format_attr_mtc_period.attr),
    NULL};

static struct pmu trace = {.attr_groups = trace_folders,
                           .task_ctx_nr = perf_sw_context,
                           .capabilities =
                               PERF_PMU_CAP_EXCLUSIVE | PERF_PMU_CAP_ITRACE,
                           .event_init = take_own,
                           .add = trace_add,
                           .del = do_nothing,
                           .start = do_nothing,
                           .stop = do_nothing,
                           .read = trace_read,
                           .setup_aux = trace_buffer,
                           .free_aux = trace_free};

// It is never unloaded, and a failure ends the guest.
static int __init add_all(void) {
  bool failed = add_powercap() || add_hwmon() ||
                perf_pmu_register(&power, "power", -1) ||
                perf_pmu_register(&trace, "intel_pt", -1);
  return failed ? -ENODEV : 0;
}
module_init(add_all);
