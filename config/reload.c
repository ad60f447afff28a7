#include "config/reload.h"

#include "base/log.h"

#include <sys/stat.h>

// Reading the file sees through every symlink swap and file system, which inotify does not.
#define LOOK_EVERY SECOND
// Half of a file can be a valid policy, so a change must hold still before it counts.
#define STABLE_FOR (300 * MILLISECOND)

static void discard(struct policy_file *file)
{
    if (file)
        policy_file_free(file);
    free(file);
}

// A pipe, as from --config <(...), can be read only once, and opening one may block.
static bool can_reread(const char *path)
{
    struct stat status;
    return path && !streq(path, "-") && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

bool reloader_start(struct reloader *reloader, struct error *error)
{
    const char *path = reloader->path;
    reloader->current = xcalloc(1, sizeof *reloader->current);
    if ((path && !buffer_read_file(&reloader->seen, path, POLICY_SIZE_LIMIT, error)) ||
        !policy_file_parse(reloader->current, path, &reloader->seen, error))
        return false;
    reloader->current->policy.dry_run |= reloader->force_dry_run;
    reloader->look_at = can_reread(path) ? 0 : NEVER;
    return true;
}

static void log_loaded(const struct reloader *reloader, const char *origin)
{
    const struct policy *policy = &reloader->current->policy;
    LOG(LEVEL_INFO, "policy loaded", "file", origin, "dryRun", policy->dry_run ? "true" : "false",
        "paused", policy->paused ? "true" : "false", "policy", reloader->current->compact);
    const struct lines *warnings = &reloader->current->warnings;
    for (size_t i = 0; i < warnings->count; i++)
        LOG(LEVEL_WARN, "policy warning", "detail", warnings->items[i]);
}

void reloader_log(const struct reloader *reloader)
{
    if (!reloader->awaited)
        log_loaded(reloader, reloader->path);
}

static void reject(struct reloader *reloader, const char *why)
{
    reloader->failed = true;
    reloader->failures++;
    fail(&reloader->rejection, "%s", why);
    LOG(LEVEL_ERROR, "policy rejected", "error", why, "detail",
        reloader->awaited ? "evictd does nothing until it has a good policy"
                          : "the last good policy stays");
}

static void apply(struct reloader *reloader, const char *origin)
{
    struct error error;
    struct policy_file *file = xcalloc(1, sizeof *file);
    if (!policy_file_parse(file, origin, &reloader->seen, &error)) {
        reject(reloader, error.text);
    } else if (file->blank && !reloader->awaited) {
        LOG(LEVEL_WARN, "policy ignored", "file", origin, "detail",
            "it is empty, so the last good policy stays; write {} for the default policy");
    } else {
        struct policy_file *old = reloader->current;
        file->policy.dry_run |= reloader->force_dry_run;
        reloader->current = file;
        reloader->successes += !reloader->awaited; // the first policy is no reload
        reloader->failed = reloader->awaited = false;
        log_loaded(reloader, origin);
        reloader->on_change(reloader->context);
        file = old;
    }
    discard(file);
}

// Returns whether the text is that of the last look.
static bool see(struct reloader *reloader, const struct buffer *text)
{
    bool same = text->length == reloader->seen.length &&
                memcmp(buffer_text(text), buffer_text(&reloader->seen), text->length) == 0;
    buffer_clear(&reloader->seen);
    buffer_add(&reloader->seen, buffer_text(text), text->length);
    return same;
}

// Returns whether the file is as it was at the last look.
static bool look(struct reloader *reloader, bool *readable)
{
    struct error error;
    AUTO_BUFFER text = {0};
    *readable = buffer_read_file(&text, reloader->path, POLICY_SIZE_LIMIT, &error);
    if (!*readable) {
        buffer_clear(&text);
        buffer_puts(&text, error.text);
    }
    return see(reloader, &text);
}

static void conclude(struct reloader *reloader, const char *origin, bool readable)
{
    if (readable)
        apply(reloader, origin);
    else
        reject(reloader, buffer_text(&reloader->seen));
    reloader->changed = false;
}

mono_t reloader_step(struct reloader *reloader, mono_t now)
{
    if (now < reloader->look_at)
        return reloader->look_at;
    bool readable;
    if (!look(reloader, &readable))
        reloader->changed = true;
    else if (reloader->changed)
        conclude(reloader, reloader->path, readable);
    return reloader->look_at = now + (reloader->changed ? STABLE_FOR : LOOK_EVERY);
}

void reloader_force(struct reloader *reloader)
{
    bool readable;
    if (reloader->look_at == NEVER) {
        LOG(LEVEL_INFO, "nothing to reload", "detail", "--config names no regular file");
        return;
    }
    look(reloader, &readable);
    conclude(reloader, reloader->path, readable);
}

void reloader_offer(struct reloader *reloader, const char *origin, const struct buffer *text,
                    bool readable)
{
    bool first = reloader->awaited && !reloader->failed;
    if (!see(reloader, text) || first)
        conclude(reloader, origin, readable);
}

void reloader_free(struct reloader *reloader)
{
    discard(reloader->current);
    buffer_free(&reloader->seen);
}
