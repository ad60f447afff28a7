// The policy in force, kept in step with its file, or with what another source offers.
#pragma once

#include "config/policy_file.h"

struct reloader {
    const char *path; // NULL for the default policy
    bool force_dry_run;
    void (*on_change)(void *context); // the old policy is still valid during the call
    void *context;

    struct policy_file *current;
    struct buffer seen; // the file at the last look, or why it could not be read
    bool awaited; // another source has yet to offer a good policy, so `current` must not be used
    bool changed, failed;
    struct error rejection; // why it has failed
    mono_t look_at;
    uint64_t successes, failures;
};

// Set the first four fields, and `awaited` for another source; then start. Free it even after a
// failure.
bool reloader_start(struct reloader *reloader, struct error *error);
void reloader_log(const struct reloader *reloader);
mono_t reloader_step(struct reloader *reloader, mono_t now);
void reloader_force(struct reloader *reloader); // SIGHUP

// From another source, which `origin` names. Unless it is `readable`, the text says why not.
void reloader_offer(struct reloader *reloader, const char *origin, const struct buffer *text,
                    bool readable);
void reloader_free(struct reloader *reloader);
