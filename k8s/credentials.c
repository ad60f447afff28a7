#include "k8s/credentials.h"

#include "base/base64.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWER_LIMIT = 1 << 20 };

static void set_secret(struct secret *secret, const char *text)
{
    if (!*text)
        return;
    buffer_clear(&secret->bytes);
    buffer_puts(&secret->bytes, text);
}

static bool accept_answer(struct credentials *self)
{
    AUTO_JSON answer = json_read(&self->answer);
    const char *token = json_text_at(answer, "status.token");
    const char *cert = json_text_at(answer, "status.clientCertificateData");
    if (!*token && !*cert)
        return fail(&self->error, "it printed no ExecCredential with a token or certificate; run "
                                  "it by hand to see why");
    set_secret(&self->config->token, token);
    set_secret(&self->config->cert, cert);
    set_secret(&self->config->key, json_text_at(answer, "status.clientKeyData"));
    struct moment now = moment_now();
    wall_t expiry;
    self->expires = self->refresh_at = NEVER;
    if (wall_parse(json_text_at(answer, "status.expirationTimestamp"), &expiry)) {
        // Even an expired answer is tried, as the two clocks may differ.
        self->expires = MAX(mono_from_wall(expiry, now), now.mono + SECOND);
        self->refresh_at = self->expires - MIN((self->expires - now.mono) / 4, 30 * SECOND);
    }
    return kube_config_refresh(self->config, &self->error);
}

static void stop_watching(struct credentials *self)
{
    if (ev_is_active(&self->output))
        close(self->output.fd);
    ev_io_stop(EV_DEFAULT, &self->output);
    ev_child_stop(EV_DEFAULT, &self->child);
    timer_stop(&self->patience);
}

static void record_failure(struct credentials *self)
{
    fail_within(&self->error, "the credential plugin %s failed", self->config->exec.argv.items[0]);
    self->refresh_at = mono_now() + 2 * SECOND;
}

static void on_output(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct credentials *self = CONTAINER(watcher, struct credentials, output);
    char chunk[4096];
    ssize_t got;
    while ((got = read(watcher->fd, chunk, sizeof chunk)) > 0 && self->answer.length < ANSWER_LIMIT)
        buffer_add(&self->answer, chunk, (size_t)got);
    if (got >= 0) {
        ev_io_stop(loop, watcher);
        close(watcher->fd);
    }
}

static void on_child_exit(struct ev_loop *loop, ev_child *watcher, int events)
{
    struct credentials *self = CONTAINER(watcher, struct credentials, child);
    if (ev_is_active(&self->output))
        on_output(loop, &self->output, events);
    stop_watching(self);
    int status = watcher->rstatus;
    if (!WIFEXITED(status))
        fail(&self->error, "it hung or was killed; run it by hand to see why");
    else if (status)
        fail(&self->error, "it exited with %d; run it by hand, or log in again",
             WEXITSTATUS(status));
    if (status || !accept_answer(self))
        record_failure(self);
    buffer_free(&self->answer);
    self->on_change(self->context);
}

static void on_impatience(void *context)
{
    kill(((struct credentials *)context)->child.pid, SIGKILL);
}

static char *exec_info(const struct kube_config *config, bool interactive)
{
    const struct buffer *ca = &config->ca.bytes;
    if (config->exec.cluster && ca->length) {
        AUTO_FREE char *encoded = base64_encode(ca);
        json_object_set_new(config->exec.cluster, "certificate-authority-data",
                            json_string(encoded));
    }
    AUTO_JSON info = json_pack("{ss ss s{sb sO*}}", "apiVersion", config->exec.api_version, "kind",
                               "ExecCredential", "spec", "interactive", interactive, "cluster",
                               config->exec.cluster);
    struct buffer text = {0};
    buffer_puts(&text, "KUBERNETES_EXEC_INFO=");
    json_write(&text, info);
    return buffer_take(&text);
}

// The kubeconfig's variables, then those inherited that it does not set.
static char **environment(const struct exec_config *exec, char *info)
{
    char **env = NULL;
    size_t count = 0;
    *APPEND(env, count) = info;
    for (size_t i = 0; i < exec->env.count; i++)
        *APPEND(env, count) = exec->env.items[i];
    for (char **each = environ; *each; each++) {
        bool overridden = false;
        for (size_t i = 0; i <= exec->env.count; i++)
            overridden |= strncmp(env[i], *each, strcspn(*each, "=") + 1) == 0;
        if (!overridden)
            *APPEND(env, count) = *each;
    }
    *APPEND(env, count) = NULL;
    return env;
}

static bool start_plugin(struct credentials *self)
{
    const struct exec_config *exec = &self->config->exec;
    bool interactive = self->may_prompt && exec->may_prompt && isatty(STDIN_FILENO);
    AUTO_FREE char *info = exec_info(self->config, interactive);
    AUTO_FREE char **env = environment(exec, info);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(&self->error, "%s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (!interactive)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (log_is_json()) // the plugin's chatter would break the log's format
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    struct ev_loop *loop = EV_DEFAULT; // made first, so that it catches SIGCHLD
    pid_t pid;
    int problem = posix_spawnp(&pid, exec->argv.items[0], &actions, NULL, exec->argv.items, env);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (problem) {
        close(ends[0]);
        return fail(&self->error, "%s; %s", strerror(problem),
                    exec->install_hint ? exec->install_hint : "install it, or put it on PATH");
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    ev_io_init(&self->output, on_output, ends[0], EV_READ);
    ev_io_start(loop, &self->output);
    ev_child_init(&self->child, on_child_exit, pid, 0);
    ev_child_start(loop, &self->child);
    timer_after(&self->patience, interactive ? NEVER : MINUTE);
    return true;
}

void credentials_init(struct credentials *self, struct kube_config *config,
                      void (*on_change)(void *), void *context)
{
    *self = (struct credentials){.config = config,
                                 .on_change = on_change,
                                 .context = context,
                                 .refreshed = mono_now(),
                                 .refresh_at = LONG_AGO,
                                 .expires = LONG_AGO};
    timer_init(&self->patience, on_impatience, self);
}

enum credentials_state credentials_check(struct credentials *self)
{
    mono_t now = mono_now();
    if (now - self->refreshed >= MINUTE) {
        struct error error;
        self->refreshed = now;
        if (!kube_config_refresh(self->config, &error))
            LOG(LEVEL_DEBUG, "credentials not refreshed", "error", error.text);
    }
    if (!self->config->exec.argv.count)
        return CREDENTIALS_READY;
    if (now >= self->refresh_at && !ev_is_active(&self->child) && !start_plugin(self))
        record_failure(self);
    if (now < self->expires)
        return CREDENTIALS_READY;
    return ev_is_active(&self->child) ? CREDENTIALS_PENDING : CREDENTIALS_FAILED;
}

void credentials_invalidate(struct credentials *self)
{
    self->refreshed = LONG_AGO;
    if (self->expires > mono_now())
        self->expires = self->refresh_at = LONG_AGO;
}

void credentials_free(struct credentials *self)
{
    if (ev_is_active(&self->child))
        kill(self->child.pid, SIGKILL);
    stop_watching(self);
    buffer_free(&self->answer);
}
