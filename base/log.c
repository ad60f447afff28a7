#include "base/log.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

enum { BACKLOG_LIMIT = 4 << 20, BATCH = 64 << 10, VALUE_LIMIT = 1024 };

// There is one standard error, so there is one log.
static struct {
    enum log_level lowest;
    bool json, stalled;
    struct buffer backlog;
    size_t written;
    uint64_t dropped;
    ev_io writable;
} state = {.lowest = LEVEL_INFO};

// O_NONBLOCK would change the parent's terminal too. A pipe that polls writable takes PIPE_BUF.
static bool drain(void)
{
    struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT};
    while (state.written < state.backlog.length) {
        if (poll(&out, 1, 0) <= 0)
            return false;
        size_t length = MIN(state.backlog.length - state.written, (size_t)PIPE_BUF);
        ssize_t sent = write(STDERR_FILENO, state.backlog.data + state.written, length);
        if (sent < 0 && (errno == EAGAIN || errno == EINTR))
            return false;
        if (sent <= 0)
            break; // nobody reads any more
        state.written += (size_t)sent;
    }
    buffer_free(&state.backlog);
    state.written = 0;
    return true;
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    state.stalled = !drain();
    if (!state.stalled) {
        ev_io_stop(loop, watcher);
    } else if (state.written > state.backlog.length / 2) {
        state.backlog.length -= state.written;
        memmove(state.backlog.data, state.backlog.data + state.written, state.backlog.length);
        state.written = 0;
    }
}

static void add_json(struct buffer *out, const char *time, enum log_level level,
                     const char *message, const char *const *fields)
{
    static const char *const names[] = {"debug", "info", "warn", "error"};
    AUTO_JSON line = json_pack("{ssssss}", "ts", time, "level", names[level], "msg", message);
    for (; fields[0]; fields += 2) {
        if (fields[1])
            json_object_set_new_nocheck(line, fields[0], json_safe_string(fields[1], VALUE_LIMIT));
    }
    json_write(out, line);
}

static void add_text(struct buffer *out, const char *time, enum log_level level,
                     const char *message, const char *const *fields)
{
    static const char *const names[] = {"DEBUG", "INFO", "WARN", "ERROR"};
    buffer_printf(out, "%s %-5s %s", time, names[level], message);
    for (; fields[0]; fields += 2) {
        if (!fields[1])
            continue;
        AUTO_FREE char *value = xstrndup(fields[1], VALUE_LIMIT);
        const char *quote = !*value || strpbrk(value, " \"\\") ? "\"" : "";
        buffer_printf(out, " %s=%s", fields[0], quote);
        text_escape(out, value, "\"\\");
        buffer_puts(out, quote);
    }
}

void log_write(enum log_level level, const char *message, const char *const *fields)
{
    if (!log_wants(level))
        return;
    if (state.backlog.length - state.written > BACKLOG_LIMIT) {
        state.dropped++;
        return;
    }
    struct time_text time = wall_format(moment_now().wall, 3);
    (state.json ? add_json : add_text)(&state.backlog, time.text, level, message, fields);
    buffer_puts(&state.backlog, "\n");
    // Lines leave together after this turn of the loop, so that they delay no removal.
    if (state.backlog.length - state.written > BATCH && !state.stalled)
        state.stalled = !drain();
    if (!ev_is_active(&state.writable)) {
        ev_io_init(&state.writable, on_writable, STDERR_FILENO, EV_WRITE);
        ev_set_priority(&state.writable, EV_MINPRI);
        ev_io_start(EV_DEFAULT, &state.writable);
    }
}

void log_configure(enum log_level lowest, bool json)
{
    state.lowest = lowest;
    state.json = json;
}

bool log_wants(enum log_level level)
{
    return level >= state.lowest;
}

bool log_is_json(void)
{
    return state.json;
}

uint64_t log_dropped(void)
{
    return state.dropped;
}

void log_close(void)
{
    mono_t give_up = mono_now() + SECOND;
    struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT};
    while (!drain() && mono_now() < give_up)
        poll(&out, 1, 100);
}
