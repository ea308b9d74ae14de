/* Any damage to an entry of the disk cache. The loader must give the stored object or nothing.
 *
 * An input is a key, a zero byte, an object, a zero byte, and a list of edits to the entry's file.
 * Then the input itself stands as the file. TREADLE_CACHE_DIR names a folder for this alone. */
#include "target.h"

#include "driver/driver.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

enum { OVERWRITE, SHORTEN, LENGTHEN, EDIT_KINDS, EDIT_BYTES = 4, CHECKSUM_BYTES = 8 };

typedef struct {
    tr_ctx cx;
    const uint8_t *data;
    size_t size;
} input;

/* The folder has one file. */
static int open_entry(tr_ctx *cx, const char **path) {
    glob_t found;
    CHECK(glob(tr_format(cx, "%s/*", getenv("TREADLE_CACHE_DIR")), 0, NULL, &found) == 0);
    *path = tr_format(cx, "%s", found.gl_pathv[0]);
    CHECK(found.gl_pathc == 1);
    globfree(&found);
    int file = open(*path, O_RDWR | O_CLOEXEC);
    CHECK(file >= 0);
    return file;
}

static void edit(int file, const uint8_t *how) {
    off_t size = lseek(file, 0, SEEK_END);
    CHECK(size >= 0);
    off_t place = (how[1] << 8 | how[2]) % (size + 1);
    switch (how[0] % EDIT_KINDS) {
    case OVERWRITE: CHECK(pwrite(file, &how[3], 1, place) == 1); break;
    case SHORTEN: CHECK(ftruncate(file, place) == 0); break;
    default: CHECK(ftruncate(file, size + how[3]) == 0); break;
    }
}

static bool same(tr_blob a, tr_blob b) {
    return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

/* With the right checksum, any bytes after the key are an object, and no other file is. */
static void load_any_file(tr_ctx *cx, int file, const char *key, tr_blob body) {
    uint64_t checksum = tr_hash(body.bytes, body.size);
    CHECK(ftruncate(file, 0) == 0 && pwrite(file, &checksum, CHECKSUM_BYTES, 0) == CHECKSUM_BYTES);
    CHECK(pwrite(file, body.bytes, body.size, CHECKSUM_BYTES) == (ssize_t)body.size);
    size_t header = strlen(key) + 1;
    bool sound = body.size > header && memcmp(body.bytes, key, header) == 0;
    tr_blob loaded = tr_cache_load(cx, key);
    CHECK(sound ? same(loaded, (tr_blob){body.bytes + header, body.size - header}) : !loaded.bytes);
}

static void run(void *state) {
    input *in = state;
    tr_ctx *cx = &in->cx;
    char *key = tr_alloc(cx, in->size + 2);
    if (in->size) memcpy(key, in->data, in->size);
    const char *path, *end = key + in->size, *bytes = key + strlen(key) + 1;
    tr_blob object = {bytes, strlen(bytes) + 1};

    tr_cache_store(cx, key, object);
    int file = open_entry(cx, &path);
    CHECK(same(tr_cache_load(cx, key), object));
    for (const char *how = bytes + object.size; end - how >= EDIT_BYTES; how += EDIT_BYTES) {
        edit(file, (const uint8_t *)how);
        tr_blob loaded = tr_cache_load(cx, key);
        CHECK(!loaded.bytes || same(loaded, object));
    }
    load_any_file(cx, file, key, (tr_blob){key, in->size});
    load_any_file(cx, file, key, (tr_blob){bytes, end > bytes ? (size_t)(end - bytes) : 0});
    CHECK(close(file) == 0 && unlink(path) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input in = {.data = data, .size = size};
    tr_error error;
    CHECK(tr_attempt(&in.cx, &error, run, &in));
    tr_free_arena(&in.cx);
    return 0;
}
