/* Linux's answers. Exported C may be compiled without the system's extensions, and then goes without
 * what only its own thread pool needs. */
#include "runtime/os.h"

#include "base/types.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

long tr_last_cache_bytes(long if_unknown) {
#ifdef _SC_LEVEL3_CACHE_SIZE
    long bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
    if (bytes > 0) return bytes;
#endif
    return if_unknown;
}

void tr_prefer_huge_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
}

char *tr_reserve_pages(size_t bytes) {
#ifdef MAP_NORESERVE
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages != MAP_FAILED) return pages;
#endif
    return NULL;
}

void tr_release_pages(char *pages, size_t bytes) { munmap(pages, bytes); }

#ifdef CPU_COUNT
void tr_discard_pages(uintptr_t address, size_t bytes) {
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t first = (address + page - 1) / page * page, end = (address + bytes) / page * page;
    if (first < end) madvise((void *)first, end - first, MADV_DONTNEED);
}

int tr_allowed_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? (int)sysconf(_SC_NPROCESSORS_ONLN)
                                                          : CPU_COUNT(&allowed);
}

int tr_current_core(void) { return sched_getcpu(); }

/* A moment without the right to that core moves it. */
void tr_leave_core(int core, int least) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) || CPU_COUNT(&allowed) <= least) return;
    cpu_set_t others = allowed;
    CPU_CLR(core, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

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
long tr_cores_in_quota(void) {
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
#endif
