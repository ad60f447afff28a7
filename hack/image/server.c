// Usage: server SECONDS
// The HTTP server of the traffic benchmark, on port 8080. It answers 503 for its first SECONDS, and
// then 200. At SIGTERM it does what most servers do: it stops listening, closes idle connections,
// answers the requests that have begun, and exits.
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { PORT = 8080, LINGER_SECONDS = 5 };
enum { SIGNALS, LISTENER, FIRST_CLIENT, SLOTS = 512 };

struct client {
    bool answered;
    size_t length;
    char request[1024];
};

static struct pollfd polled[SLOTS];
static struct client clients[SLOTS];
static nfds_t used = FIRST_CLIENT;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int open_listener(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, SOMAXCONN)) {
        perror("listen");
        exit(1);
    }
    return fd;
}

static int open_signals(void)
{
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    return signalfd(-1, &term, 0);
}

static void accept_client(void)
{
    int fd = accept(polled[LISTENER].fd, NULL, NULL);
    if (fd < 0)
        return;
    polled[used] = (struct pollfd){.fd = fd, .events = POLLIN};
    clients[used++] = (struct client){0};
}

// Reads what has arrived, and answers a whole request. Returns whether the connection stays open.
static bool serve(int fd, struct client *client, bool ready, bool stopping)
{
    ssize_t got = recv(fd, client->request + client->length,
                       sizeof client->request - 1 - client->length, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return !stopping || !client->answered || client->length > 0;
    if (got <= 0)
        return false;
    client->length += (size_t)got;
    client->request[client->length] = '\0';
    if (!strstr(client->request, "\r\n\r\n"))
        return true;

    bool last = stopping || strstr(client->request, "Connection: close");
    *client = (struct client){.answered = true};
    char reply[128];
    int length = snprintf(reply, sizeof reply, "HTTP/1.1 %s\r\nContent-Length: 0\r\n%s\r\n",
                          ready ? "200 OK" : "503 Starting", last ? "Connection: close\r\n" : "");
    return send(fd, reply, (size_t)length, MSG_NOSIGNAL | MSG_DONTWAIT) == length && !last;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    double start_up = argc == 2 ? strtod(argv[1], &end) : 0;
    if (!end || end == argv[1] || *end) {
        fputs("usage: server SECONDS\n", stderr);
        return 2;
    }
    double ready_at = now() + start_up, exit_at = 0;
    bool stopping = false;
    polled[SIGNALS] = (struct pollfd){.fd = open_signals(), .events = POLLIN};
    polled[LISTENER].fd = open_listener();

    while (!stopping || (used > FIRST_CLIENT && now() < exit_at)) {
        polled[LISTENER].events = used < SLOTS ? POLLIN : 0;
        if (poll(polled, used, stopping ? 100 : -1) < 0)
            continue;
        if (polled[LISTENER].revents)
            accept_client();
        if (polled[SIGNALS].revents) {
            close(polled[LISTENER].fd);
            polled[LISTENER].fd = polled[SIGNALS].fd = -1;
            stopping = true;
            exit_at = now() + LINGER_SECONDS;
        }
        for (nfds_t i = used - 1; i >= FIRST_CLIENT; i--) {
            if (!polled[i].revents && !stopping)
                continue;
            if (serve(polled[i].fd, &clients[i], now() >= ready_at, stopping))
                continue;
            close(polled[i].fd);
            polled[i] = polled[--used];
            clients[i] = clients[used];
        }
    }
    return 0;
}
