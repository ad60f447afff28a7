// Stands in for base/log.c, and checks what evictd reports.
#include "base/log.h"
#include "base/buffer.h"
#include "controller/report.h"
#include "tests/sim/sim.h"

static const char *field(const char *const *fields, const char *key)
{
    for (; fields[0]; fields += 2) {
        if (streq(fields[0], key))
            return fields[1];
    }
    return NULL;
}

bool log_wants(enum log_level level)
{
    return level >= LEVEL_INFO;
}

void log_write(enum log_level level, const char *message, const char *const *fields)
{
    const char *taint = field(fields, "taint");
    bool names_taint = taint && !strchr(":(", *taint);
    // A recovery is about an owner, and may come long after the taint has gone.
    if (streq(message, "recovered") || streq(message, "unrecovered")) {
        if (!field(fields, "owner") || !field(fields, "from") || *field(fields, "seconds") == '-')
            violated("report", "the line \"%s\" lacks its owner, node or time", message);
    } else if (strstr(message, "given back") ||
               (!taint && (streq(message, "unready") || streq(message, "not set unready")))) {
        // A pod that goes back has lost its taint, as a rule.
        if (!field(fields, "owner") || (taint && !names_taint))
            violated("report", "the line \"%s\" names no owner, or an empty taint", message);
    } else if (field(fields, "fate") ? !field(fields, "rule") || !names_taint
                                     : taint && !names_taint) {
        violated("report", "the line \"%s\" names no taint or rule", message);
    }
    if (!sim.trace || !log_wants(level))
        return;
    AUTO_BUFFER line = {0};
    for (; fields[0]; fields += 2) {
        if (fields[1])
            buffer_printf(&line, " %s=%s", fields[0], fields[1]);
    }
    trace("    log: %s%s", message, buffer_text(&line));
}

// The linker puts this before the product's function, since no request or line shows the figure.
__typeof__(report_taint_ended) __real_report_taint_ended, __wrap_report_taint_ended;
void __wrap_report_taint_ended(void *reporter, const struct taint *taint, span_t lasted)
{
    if (lasted < 0)
        violated("report", "%s lasted less than no time", taint->key);
    __real_report_taint_ended(reporter, taint, lasted);
}
