/* Write a set of files, all or none. Each goes under another name first. */
#include "export/export.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Everything is allocated before the first change to the disk, so only the disk can fail. */
typedef struct {
    char *folder;
    size_t first_made; /* The length of the path of the outermost folder that we made, or 0. */
    const char **paths, **drafts;
    int count;
} writing;

static bool make_folders(writing *w) {
    size_t length = strlen(w->folder);
    for (size_t end = 1; end <= length; end++) {
        char next = w->folder[end];
        if (next && next != '/') continue;
        w->folder[end] = '\0';
        bool exists = access(w->folder, F_OK) == 0;
        bool made = !exists && mkdir(w->folder, 0777) == 0;
        w->folder[end] = next;
        if (made && !w->first_made) w->first_made = end;
        if (!exists && !made && errno != EEXIST) return false;
    }
    return true;
}

static void undo(const writing *w) {
    for (int i = 0; i < w->count; i++) unlink(w->drafts[i]);
    for (size_t end = strlen(w->folder); w->first_made && end >= w->first_made; end--) {
        if (w->folder[end] && w->folder[end] != '/') continue;
        w->folder[end] = '\0';
        rmdir(w->folder);
    }
}

static bool write_draft(const char *draft, const char *path, tr_blob content) {
    struct stat existing; /* Found now, a folder in the way cannot stop the renaming midway. */
    if (lstat(path, &existing) == 0 && S_ISDIR(existing.st_mode)) {
        errno = EISDIR;
        return false;
    }
    FILE *file = fopen(draft, "wbe");
    if (!file) return false;
    bool whole = fwrite(content.bytes, 1, content.size, file) == content.size;
    return fclose(file) == 0 && whole;
}

/* Returns the path that could not be written, or NULL. */
static const char *write_all(writing *w, const tr_output *outputs) {
    if (!make_folders(w)) return w->folder;
    for (int i = 0; i < w->count; i++)
        if (!write_draft(w->drafts[i], w->paths[i], outputs[i].content)) return w->paths[i];
    for (int i = 0; i < w->count; i++)
        if (rename(w->drafts[i], w->paths[i]) != 0) return w->paths[i];
    return NULL;
}

void tr_write_outputs(tr_ctx *cx, const char *folder, const tr_output *outputs, int count) {
    if (!folder[0]) tr_fail_with(cx, TR_VALUE_ERROR, "the output folder has no name");
    writing w = {tr_format(cx, "%s", folder), 0, TR_NEW(cx, const char *, count),
                 TR_NEW(cx, const char *, count), count};
    for (int i = 0; i < count; i++) {
        w.paths[i] = tr_format(cx, "%s/%s", folder, outputs[i].name);
        w.drafts[i] = tr_format(cx, "%s/.%s.%d", folder, outputs[i].name, (int)getpid());
    }
    const char *failed = write_all(&w, outputs);
    if (!failed) return;
    tr_report(cx->error, TR_VALUE_ERROR, NULL, "cannot write %s: %s", failed, strerror(errno));
    undo(&w);
    tr_bail(cx);
}
