// A kubeconfig gives a server or a reason, and nothing in it can add a header. No file is opened.
#include "k8s/endpoint.h"
#include "tests/fuzz/fuzz.h"

static void check(const struct buffer *input)
{
    char path[] = "folder/config";
    struct kube_file file = {path};
    struct kube_config config = {.source = xstrdup(path)};
    struct endpoint endpoint = {0};
    struct error error = {""};
    if (kube_file_parse(&file, input, &error) &&
        kube_config_merge(&config, &file, 1, &(struct kube_flags){0}, &error) &&
        endpoint_init(&endpoint, &config, &error)) {
        REQUIRE(strncmp(endpoint.base, "http", 4) == 0 && !strpbrk(endpoint.host, "\r\n"));
        for (size_t i = 0; i < config.headers.count; i++)
            REQUIRE(!strpbrk(config.headers.items[i], "\r\n"));
    } else {
        REQUIRE(*error.text);
    }
    endpoint_free(&endpoint);
    kube_config_free(&config);
    yaml_release(file.documents);
}
