#include "cli/connection.h"

bool connection_open(struct connection *connection, const struct options *options,
                     struct error *error)
{
    struct client *client = &connection->client;
    connection->has_client = kube_config_load(&connection->config, &options->kube, error);
    if (!connection->has_client || !client_init(client, &connection->config, error))
        return false;
    client->caller = CALLER_COMMAND;
    client->request_timeout = options->kube.request_timeout;
    client->credentials.may_prompt = true;
    return true;
}

void connection_close(struct connection *connection)
{
    if (connection->has_client)
        client_free(&connection->client);
    kube_config_free(&connection->config);
}
