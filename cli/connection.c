#include "cli/connection.h"

bool with_cluster(const struct options *options, cluster_command *command, void *context,
                  struct error *error)
{
    struct kube_config config;
    struct client client;
    bool ok = kube_config_load(&config, &options->kube, error);
    if (ok) {
        ok = client_init(&client, &config, error);
        client.caller = CALLER_COMMAND;
        client.request_timeout = options->kube.request_timeout;
        client.credentials.may_prompt = true;
        ok = ok && command(&client, context, error);
        client_free(&client);
    }
    kube_config_free(&config);
    return ok;
}
