#include "tests/unit/support.h"

#include "base/yaml.h"
#include "k8s/decode.h"

struct moment moment_at(double seconds)
{
    return (struct moment){AT(seconds), {1893456000000 + (int64_t)(seconds * 1000)}};
}

json_t *json_of(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    struct error error = {""};
    AUTO_YAML documents = yaml_parse(&(struct buffer){text, strlen(text)},
                                     (struct yaml_limits){32, 0, 10000}, &error);
    cr_assert(documents, "%s in %s", error.text, text);
    return yaml_to_json(documents->items[0]);
}

struct node *node_with(const char *name, unsigned version, const char *taints)
{
    AUTO_JSON object =
        json_of("{metadata: {name: %s, uid: uid-%s, resourceVersion: '%u', labels: {pool: a}},"
                " spec: {taints: [%s]}}",
                name, name, version, taints);
    return decode_node(object);
}

struct pod *pod_with(const char *name, const char *node, const char *metadata, const char *spec)
{
    AUTO_JSON object =
        json_of("{metadata: {name: %s, uid: uid-%s, namespace: shop, resourceVersion: '1',"
                " creationTimestamp: '2029-12-31T00:00:00Z', %s}, spec: {nodeName: %s, %s},"
                " status: {phase: Running}}",
                name, name, metadata, node, spec);
    return decode_placed_pod(object);
}

struct policy_file policy_of(const char *text)
{
    struct policy_file file;
    struct error error = {""};
    AUTO_BUFFER buffer = {0};
    buffer_puts(&buffer, text);
    cr_assert(policy_file_parse(&file, "policy.yaml", &buffer, &error), "%s", error.text);
    return file;
}
