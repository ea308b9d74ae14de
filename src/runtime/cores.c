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

/* Reads the first line that starts with `prefix`, less the prefix and the line ending. */
static bool read_line(const char *path, const char *prefix, char *out) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    char line[LINE_BYTES];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, prefix, strlen(prefix)) == 0;
    fclose(file);
    if (!found) return false;
    line[strcspn(line, "\n")] = '\0';
    snprintf(out, LINE_BYTES, "%s", line + strlen(prefix));
    return true;
}

static long cores_in_quota(long quota, long period) {
    return quota > 0 && period > 0 ? (quota + period - 1) / period : LONG_MAX;
}

/* The tightest quota from this process's group up to the root. */
static long cgroup_v2_cores(void) {
    char group[LINE_BYTES], path[2 * LINE_BYTES], line[LINE_BYTES];
    long cores = LONG_MAX;
    if (!read_line("/proc/self/cgroup", "0::", group)) return cores;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        snprintf(path, sizeof path, "/sys/fs/cgroup%s/cpu.max", group);
        if (!read_line(path, "", line)) continue;
        char *period;
        long quota = strtol(line, &period, 10);
        long allowed = cores_in_quota(quota, strtol(period, NULL, 10));
        cores = TR_MIN(cores, allowed);
    }
    return cores;
}

static long cgroup_v1_cores(void) {
    char quota[LINE_BYTES], period[LINE_BYTES];
    if (!read_line("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "", quota) ||
        !read_line("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "", period))
        return LONG_MAX;
    return cores_in_quota(strtol(quota, NULL, 10), strtol(period, NULL, 10));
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
        cgroup_v2_cores() / processes_in_quota,
        cgroup_v1_cores() / processes_in_quota,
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
