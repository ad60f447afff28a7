#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"

#include <signal.h>
#include <stdio.h>

static bool dispatch(const struct options *options, struct error *error)
{
    if (options->help) {
        options_print_help(options->command);
        return true;
    }
    switch (options->command) {
    case COMMAND_RUN:
        signal(SIGPIPE, SIG_IGN);
        return command_run(options, error);
    case COMMAND_PLAN:
    case COMMAND_EXPLAIN:
        return command_plan(options, error);
    case COMMAND_STATUS:
        return command_status(options, error);
    case COMMAND_DRAIN:
        return with_targets(options, command_drain, error);
    case COMMAND_WAIT:
        return with_targets(options, command_wait, error);
    case COMMAND_UNDRAIN:
        return with_targets(options, command_undrain, error);
    case COMMAND_HAND_BACK:
        return command_hand_back(options, error);
    case COMMAND_CHECK_CONFIG:
        return command_check_config(options, error);
    case COMMAND_HEALTH:
        return command_health(options, error);
    default:
        return puts("evictd " EVICTD_VERSION) >= 0;
    }
}

// jansson would give NULL, which reads as bad input.
static void *allocate(size_t size)
{
    return xreallocarray(NULL, 1, size);
}

int main(int argc, char **argv)
{
    struct options options;
    struct error error = {""};
    json_set_alloc_funcs(allocate, free);
    bool understood = options_parse(&options, argc, argv, &error);
    log_configure(options.verbose ? LEVEL_DEBUG : LEVEL_INFO, options.json_logs);
    bool ok = understood && dispatch(&options, &error);
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = fail(&error, "can't write the output; check where it is redirected");
    if (!ok && *error.text && understood && options.command == COMMAND_RUN)
        LOG(LEVEL_ERROR, "can't start", "error", error.text);
    else if (!ok && *error.text)
        text_complain("evictd: %s", error.text);
    log_close();
    options_free(&options);
    static const int codes[] = {
        [STATUS_FAILURE] = 1, [STATUS_USAGE] = 2, [STATUS_DANGER] = 3, [STATUS_INTERRUPTED] = 130};
    return ok ? 0 : codes[understood ? error.status : STATUS_USAGE];
}
