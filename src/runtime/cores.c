/* How many cores this process may use. */
#include "runtime/pool.h"

#include "base/limits.h"
#include "base/types.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LINE_BYTES = 1024 };

static bool read_line(const char *path, char *line) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    bool found = fgets(line, LINE_BYTES, file) != NULL;
    fclose(file);
    return found;
}

static long cores_in_quota(long quota, long period) {
    return quota > 0 && period > 0 ? (quota + period - 1) / period : LONG_MAX;
}

static long v2_cores(const char *group) {
    char path[2 * LINE_BYTES], line[LINE_BYTES], *period;
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group);
    if (!read_line(path, line)) return LONG_MAX;
    long quota = strtol(line, &period, 10);
    return cores_in_quota(quota, strtol(period, NULL, 10));
}

static long v1_setting(const char *group, const char *name) {
    char path[2 * LINE_BYTES], line[LINE_BYTES];
    snprintf(path, sizeof path, "/sys/fs/cgroup/cpu%s/cpu.cfs_%s_us", group, name);
    return read_line(path, line) ? strtol(line, NULL, 10) : 0;
}

static long v1_cores(const char *group) {
    return cores_in_quota(v1_setting(group, "quota"), v1_setting(group, "period"));
}

/* The tightest quota from a group up to the root. */
static long cores_above(char *group, long (*cores_of)(const char *group)) {
    long cores = LONG_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        long allowed = cores_of(group);
        cores = TR_MIN(cores, allowed);
    }
    return cores;
}

/* Each line is `number:controllers:group`. Version 2 names no controller. */
static long cgroup_cores(void) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    char line[LINE_BYTES];
    long cores = LONG_MAX;
    while (file && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group) continue;
        long allowed = *controllers ? LONG_MAX : cores_above(group, v2_cores);
        for (const char *each; (each = strsep(&controllers, ","));)
            if (strcmp(each, "cpu") == 0) allowed = cores_above(group, v1_cores);
        cores = TR_MIN(cores, allowed);
    }
    if (file) fclose(file);
    return cores;
}

static atomic_int own_cores = TR_MAX_THREADS, processes_in_quota = 1, last_counted;

void tr_share_cores(int cores, int processes) {
    own_cores = cores;
    processes_in_quota = TR_MAX(processes, 1);
}

int tr_usable_cores(void) {
    cpu_set_t allowed;
    long limits[] = {
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                            : sysconf(_SC_NPROCESSORS_ONLN),
        cgroup_cores() / processes_in_quota,
        own_cores,
    };
    long cores = TR_MAX_THREADS;
    for (int i = 0; i < TR_COUNT(limits); i++) cores = TR_MIN(cores, limits[i]);
    int count = (int)TR_MAX(cores, 1);
    last_counted = count;
    return count;
}

int tr_cores_last_counted(void) {
    int cores = atomic_load_explicit(&last_counted, memory_order_relaxed);
    return cores ? cores : tr_usable_cores();
}
