/* The disk cache of object files. An entry holds its whole key, which is the text given to LLVM, so
 * a hit cannot be stale or a collision:
 *     checksum of the rest (8 bytes), key, a zero byte, object file */
#include "driver/driver.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "kernel-"

enum {
    MAX_CACHE_BYTES = 256 << 20,
    MAX_ENTRY_BYTES = MAX_CACHE_BYTES / 8,
    BYTES_BETWEEN_TRIMS = 4 << 20, /* On average. Listing the folder costs more than a compile. */
};

static char *cache_folder(tr_ctx *cx) {
    static const char *const places[][2] = {
        {"TREADLE_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/treadle"}, {"HOME", "/.cache/treadle"}};
    for (int i = 0; i < TR_COUNT(places); i++) {
        const char *root = getenv(places[i][0]);
        if (root && *root) return tr_format(cx, "%s%s", root, places[i][1]);
    }
    return NULL;
}

static const char *entry_path(tr_ctx *cx, const char *folder, const char *key) {
    return tr_format(cx, "%s/" PREFIX "%016" PRIx64, folder, tr_hash(key, strlen(key)));
}

/* It will run as machine code, so no one else may have been able to write it. */
static bool is_trusted(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static bool read_whole(const char *path, char *bytes, size_t size) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0) return false;
    struct stat status;
    bool whole = fstat(file, &status) == 0 && is_trusted(&status) &&
                 read(file, bytes, size) == (ssize_t)size;
    if (whole) futimens(file, NULL); /* Trimming drops the entries used longest ago. */
    close(file);
    return whole;
}

tr_blob tr_cache_load(tr_ctx *cx, const char *key) {
    const char *folder = cache_folder(cx), *path = folder ? entry_path(cx, folder, key) : NULL;
    uint64_t checksum;
    size_t header = sizeof checksum + strlen(key) + 1;
    struct stat status;
    if (!path || stat(path, &status) != 0 || status.st_size <= (off_t)header ||
        status.st_size > MAX_ENTRY_BYTES)
        return (tr_blob){0};
    size_t size = (size_t)status.st_size;
    char *entry = tr_alloc(cx, size + 1);
    if (!read_whole(path, entry, size)) return (tr_blob){0};
    memcpy(&checksum, entry, sizeof checksum);
    bool sound = checksum == tr_hash(entry + sizeof checksum, size - sizeof checksum) &&
                 strcmp(entry + sizeof checksum, key) == 0;
    if (!sound) return (tr_blob){0};
    /* The CUDA driver reads an image's ELF headers in place, so it goes where it is aligned. */
    memmove(entry, entry + header, size - header + 1);
    return (tr_blob){entry, size - header};
}

typedef struct {
    time_t used;
    off_t size;
    const char *path;
} listed;

static int newest_first(const void *a, const void *b) {
    time_t x = ((const listed *)a)->used, y = ((const listed *)b)->used;
    return (x < y) - (x > y);
}

typedef struct {
    tr_ctx *cx;
    const char *folder;
    DIR *listing;
} trimming;

static void trim_listed(void *state) {
    const trimming *t = state;
    TR_LIST(listed) entries = {0};
    for (const struct dirent *d; (d = readdir(t->listing));) {
        struct stat status;
        if (strncmp(d->d_name, PREFIX, strlen(PREFIX)) != 0 ||
            strspn(d->d_name + strlen(PREFIX), "0123456789abcdef") != 16)
            continue;
        const char *path = tr_format(t->cx, "%s/%s", t->folder, d->d_name);
        if (lstat(path, &status) == 0 && is_trusted(&status))
            TR_PUSH(t->cx, entries, (listed){status.st_mtime, status.st_size, path});
    }
    if (entries.count) qsort(entries.items, (size_t)entries.count, sizeof(listed), newest_first);
    off_t total = 0;
    for (int i = 0; i < entries.count; i++) {
        total += entries.items[i].size;
        if (total > MAX_CACHE_BYTES) unlink(entries.items[i].path);
    }
}

static void trim(tr_ctx *cx, const char *folder) {
    trimming t = {cx, folder, opendir(folder)};
    tr_error ignored;
    if (!t.listing) return;
    tr_attempt(cx, &ignored, trim_listed, &t);
    closedir(t.listing);
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

void tr_cache_store(tr_ctx *cx, const char *key, tr_blob object) {
    char *folder = cache_folder(cx);
    uint64_t checksum = 0;
    tr_text entry = {.cx = cx};
    tr_append(&entry, (const char *)&checksum, sizeof checksum);
    tr_append(&entry, key, strlen(key) + 1);
    tr_append(&entry, object.bytes, object.size);
    if (!folder || entry.length > MAX_ENTRY_BYTES) return;
    checksum = tr_hash(entry.bytes + sizeof checksum, entry.length - sizeof checksum);
    memcpy(entry.bytes, &checksum, sizeof checksum);

    const char *path = entry_path(cx, folder, key);
    char *temporary = tr_format(cx, "%s.XXXXXX", path);
    make_folders(folder);
    int file = mkostemp(temporary, O_CLOEXEC);
    if (file < 0) return;
    bool written = write(file, entry.bytes, entry.length) == (ssize_t)entry.length;
    if (close(file) != 0 || !written || rename(temporary, path) != 0) unlink(temporary);
    if (checksum % BYTES_BETWEEN_TRIMS < entry.length) trim(cx, folder);
}
