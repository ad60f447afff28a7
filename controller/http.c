#include "controller/http.h"

#include "base/text.h"
#include "controller/tls.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

// From its connection or its head on, a request must have come whole within this time.
#define REQUEST_WITHIN (10 * SECOND)
// Deadlines and the Lease need the same thread, and handshakes are costly. So a secure server gets
// half of its time.
enum { CPU_MS_PER_SECOND = 500, CPU_MS_AT_ONCE = 1000 };

struct http_connection {
    int fd;
    bool listed; // in the server's `connections`
    mono_t ends_at;
    struct http_connection *prev, *next;
};

void http_respond(struct http_request *request, unsigned status, const char *type,
                  struct buffer *body)
{
    request->status = status;
    request->response =
        MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_MUST_FREE);
    *body = (struct buffer){0};
    MHD_add_response_header(request->response, "Content-Type", type);
    if (request->server->closing)
        MHD_add_response_header(request->response, "Connection", "close");
    if (!request->suspended)
        return;
    MHD_resume_connection(request->connection);
    timer_after(&request->server->timer, 0);
}

void http_respond_text(struct http_request *request, unsigned status, const char *text)
{
    struct buffer body = {0};
    buffer_printf(&body, "%s\n", text);
    http_respond(request, status, "text/plain; charset=utf-8", &body);
}

static struct http_connection *connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void note_use(struct http_server *server, struct http_connection *connection, span_t limit)
{
    if (!connection->listed)
        return;
    connection->ends_at = mono_now() + limit;
    server->sweep_at = MIN(server->sweep_at, connection->ends_at);
    DL_DELETE(server->connections, connection);
    DL_APPEND(server->connections, connection);
}

static bool is_too_long(const struct http_server *server, struct MHD_Connection *connection)
{
    const char *text = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
    return text && strtoull(text, NULL, 10) > server->body_limit;
}

// libmicrohttpd calls it for the head, for each piece of the body, at the end, and on resuming.
static enum MHD_Result on_progress(void *context, struct MHD_Connection *connection,
                                   const char *url, const char *method, const char *version,
                                   const char *upload, size_t *upload_size, void **state)
{
    (void)version;
    struct http_server *server = context;
    struct http_request *request = *state;
    if (!request) {
        *state = request = xcalloc(1, sizeof *request);
        *request = (struct http_request){method, url, .server = server, .connection = connection};
        note_use(server, connection_of(connection), REQUEST_WITHIN);
        if (server->body_limit && !is_too_long(server, connection))
            return MHD_YES;
        if (server->body_limit)
            http_respond_text(request, MHD_HTTP_CONTENT_TOO_LARGE, "the body is too large");
    } else if (*upload_size) {
        if (*upload_size > server->body_limit - request->body.length)
            return MHD_NO;
        buffer_add(&request->body, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    if (!request->response)
        server->on_request(server->context, request);
    buffer_free(&request->body);
    request->suspended = !request->response;
    if (!request->suspended)
        return MHD_queue_response(connection, request->status, request->response);
    MHD_suspend_connection(connection);
    return MHD_YES;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode code)
{
    (void)code;
    struct http_server *server = context;
    struct http_request *request = *state;
    if (!request)
        return;
    note_use(server, connection_of(connection), server->idle_limit);
    if (request->response)
        MHD_destroy_response(request->response);
    buffer_free(&request->body);
    free(request);
    *state = NULL;
}

static void unlist(struct http_server *server, struct http_connection *connection)
{
    if (!connection->listed)
        return;
    connection->listed = false;
    DL_DELETE(server->connections, connection);
    server->connection_count--;
}

// libmicrohttpd owns the socket, and closes it on seeing the hang-up.
static void drop(struct http_server *server, struct http_connection *connection)
{
    shutdown(connection->fd, SHUT_RDWR);
    unlist(server, connection);
}

// A request needs its connection only for a moment, so this always leaves it room.
static void make_room(struct http_server *server)
{
    if (server->connection_count >= server->connection_limit)
        drop(server, server->connections);
}

static void drop_slow_connections(struct http_server *server, mono_t now)
{
    struct http_connection *each, *next;
    mono_t first = NEVER;
    DL_FOREACH_SAFE(server->connections, each, next) {
        if (now >= each->ends_at)
            drop(server, each);
        else
            first = MIN(first, each->ends_at);
    }
    server->sweep_at = MAX(first, now + SECOND / 10);
}

static void on_connection(void *context, struct MHD_Connection *handle, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    struct http_connection *connection = *state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        make_room(server);
        *state = connection = xcalloc(1, sizeof *connection);
        connection->fd =
            MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        connection->listed = true;
        DL_APPEND(server->connections, connection);
        server->connection_count++;
        note_use(server, connection, REQUEST_WITHIN);
    } else {
        unlist(server, connection);
        free(connection);
        server->closed_some = true;
    }
}

static void serve(void *context)
{
    struct http_server *server = context;
    mono_t now = mono_now(), may_run_at = bucket_ready_at(&server->cpu, 0, now);
    if (may_run_at > now) {
        ev_io_stop(EV_DEFAULT, &server->io);
        timer_after(&server->timer, may_run_at - now);
        return;
    }
    ev_io_start(EV_DEFAULT, &server->io);
    if (now >= server->sweep_at)
        drop_slow_connections(server, now);
    server->closed_some = false;
    clock_t began = clock();
    MHD_run(server->daemon);
    bucket_add(&server->cpu, (double)(began - clock()) * 1000 / CLOCKS_PER_SEC, now);
    // At its limit, or out of files, libmicrohttpd stops watching the listening socket. It resumes
    // only in the run after a close, and with no connection left nothing else would cause one.
    MHD_UNSIGNED_LONG_LONG ms;
    bool again = server->closed_some || (MHD_get_timeout(server->daemon, &ms) == MHD_YES && !ms);
    timer_after(&server->timer, again ? 0 : MAX(time_add(server->sweep_at, -now), 0));
}

static void on_io(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    serve(CONTAINER(io, struct http_server, io));
}

static int listen_on(const struct addrinfo *where)
{
    int fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, where->ai_addr, where->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static int open_socket(struct http_server *server, const char *address, struct error *error)
{
    const char *flag = server->flag;
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (!colon || !text_to_int(colon + 1, &port) || port < 0 || port > 65535) {
        fail(error, "%s %s has no port; write it like :8080 or 127.0.0.1:8080", flag, address);
        return -1;
    }
    size_t bracket = *address == '[' && colon[-1] == ']';
    AUTO_FREE char *host = xstrndup(address + bracket, (size_t)(colon - address) - 2 * bracket);
    struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, *found;
    int problem = getaddrinfo(*host ? host : NULL, colon + 1, &hints, &found), fd = -1;
    if (problem) {
        fail(error, "can't listen on %s: %s; correct %s", address, gai_strerror(problem), flag);
        return -1;
    }
    // Without a host, IPv6's wildcard serves both families, where the machine has IPv6.
    for (const struct addrinfo *each = found; !*host && each; each = each->ai_next) {
        if (each->ai_family == AF_INET6)
            fd = listen_on(each);
    }
    server->cannot_bind = fd < 0 && (fd = listen_on(found)) < 0;
    if (server->cannot_bind)
        fail(error, "can't listen on %s: %s; free the port, or choose another with %s", address,
             strerror(errno), flag);
    freeaddrinfo(found);
    return fd;
}

// Clients must not use up the files that the API connections and the policy need.
static unsigned connection_limit(unsigned most)
{
    struct rlimit files = {RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    return (unsigned)MIN(MAX(files.rlim_cur / 4, 1U), (rlim_t)most);
}

bool http_start(struct http_server *server, const char *address, struct error *error)
{
    int fd = open_socket(server, address, error);
    if (fd < 0)
        return false;
    struct sockaddr_storage bound;
    socklen_t length = sizeof bound;
    getsockname(fd, (struct sockaddr *)&bound, &length);
    getnameinfo((struct sockaddr *)&bound, length, server->ip, sizeof server->ip, server->port,
                sizeof server->port, NI_NUMERICHOST | NI_NUMERICSERV);
    if (streq(server->ip, "::") || streq(server->ip, "0.0.0.0"))
        *server->ip = '\0';
    snprintf(server->address, sizeof server->address, "%.*s:%s",
             (int)(strrchr(address, ':') - address), address, server->port);
    server->connection_limit = connection_limit(server->most_connections);
    server->sweep_at = NEVER;
    bucket_configure(&server->cpu, server->secure ? CPU_MS_PER_SECOND : 0, CPU_MS_AT_ONCE,
                     mono_now());
    // libmicrohttpd's own limit is higher, since it also counts the connections being dropped.
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (server->secure ? MHD_USE_TLS : 0), 0, NULL,
        NULL, on_progress, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
        2 * server->connection_limit, MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server,
        server->secure ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, tls_find_certificate,
        MHD_OPTION_HTTPS_PRIORITIES, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1", MHD_OPTION_END);
    if (!server->daemon)
        return fail(error, "can't serve HTTP on %s; check the limit on open files", address);
    timer_init(&server->timer, serve, server);
    ev_io_init(&server->io, on_io,
               MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EV_READ);
    ev_io_start(EV_DEFAULT, &server->io);
    return true;
}

void http_stop(struct http_server *server)
{
    if (!server->daemon)
        return;
    ev_io_stop(EV_DEFAULT, &server->io);
    timer_stop(&server->timer);
    MHD_stop_daemon(server->daemon);
}
