#include "k8s/transport.h"

#include <utlist.h>

struct socket_watcher {
    ev_io io;
    struct transport *transport;
    struct socket_watcher *prev, *next;
};

static void drive(struct transport *transport, curl_socket_t fd, int what)
{
    int running;
    curl_multi_socket_action(transport->multi, fd, what, &running);
    transport->after_io(transport->context);
}

// libcurl 7.88 can leave one HTTP/2 stream's bytes in its buffer after serving another. The socket
// then looks idle, and a reply or a watch event would wait for the next packet. So after progress,
// libcurl is told to read again until nothing more comes.
static void nudge(void *context)
{
    struct transport *transport = context;
    curl_socket_t fds[8];
    size_t count = 0;
    for (struct socket_watcher *each = transport->sockets; each && count < COUNT(fds);
         each = each->next)
        fds[count++] = each->io.fd;
    transport->received = 0;
    transport->finished = false;
    while (count)
        drive(transport, fds[--count], CURL_CSELECT_IN);
    if (transport->received || transport->finished)
        timer_after(&transport->nudge, 0);
}

static void act(struct transport *transport, curl_socket_t fd, int what)
{
    transport->received = 0;
    transport->finished = false;
    drive(transport, fd, what);
    // It happens when a stream ends or fills its 16 KiB buffer. The timer covers any other way.
    timer_after(&transport->nudge, 100 * MILLISECOND);
    if (transport->finished || transport->received > 12 << 10)
        nudge(transport);
}

static void on_io(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop;
    act(CONTAINER(io, struct socket_watcher, io)->transport, io->fd,
        (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

void transport_run(void *transport)
{
    act(transport, CURL_SOCKET_TIMEOUT, 0);
}

static void forget(struct transport *transport, struct socket_watcher *watcher)
{
    ev_io_stop(EV_DEFAULT, &watcher->io);
    DL_DELETE(transport->sockets, watcher);
    free(watcher);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *assigned)
{
    (void)easy;
    struct transport *transport = context;
    if (assigned)
        forget(transport, assigned);
    if (what == CURL_POLL_REMOVE)
        return 0;
    struct socket_watcher *watcher = xcalloc(1, sizeof *watcher);
    watcher->transport = transport;
    DL_APPEND(transport->sockets, watcher);
    ev_io_init(&watcher->io, on_io, fd,
               (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0));
    ev_io_start(EV_DEFAULT, &watcher->io);
    curl_multi_assign(transport->multi, fd, watcher);
    return 0;
}

static int set_timer(CURLM *multi, long ms, void *context)
{
    (void)multi;
    timer_after(&((struct transport *)context)->timer, ms < 0 ? NEVER : ms * MILLISECOND);
    return 0;
}

void transport_open(struct transport *transport, void (*after_io)(void *), void *context)
{
    *transport =
        (struct transport){.multi = curl_multi_init(), .after_io = after_io, .context = context};
    timer_init(&transport->timer, transport_run, transport);
    timer_init(&transport->nudge, nudge, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
}

void transport_close(struct transport *transport)
{
    curl_multi_cleanup(transport->multi);
    while (transport->sockets)
        forget(transport, transport->sockets);
    timer_stop(&transport->timer);
    timer_stop(&transport->nudge);
}
