#include "config/policy_watch.h"

#include "base/base64.h"

static const struct shape config_map_shape[] = {{"metadata", SHAPE({"name"}, {"uid"})},
                                                {"data", SHAPE({POLICY_KEY})},
                                                {"binaryData", SHAPE({POLICY_KEY})},
                                                {NULL}};

// kubectl puts a file that is not UTF-8, such as one in UTF-16, into binaryData.
static bool read_policy(const json_t *config_map, struct buffer *text, struct error *error)
{
    const json_t *plain = json_object_get(json_at(config_map, "data"), POLICY_KEY);
    const json_t *encoded = json_object_get(json_at(config_map, "binaryData"), POLICY_KEY);
    if (!config_map)
        return fail(error, "the ConfigMap does not exist; create it, or correct --config-map");
    if (json_is_string(plain))
        buffer_add(text, json_string_value(plain), json_string_length(plain));
    else if (!json_is_string(encoded) || !base64_decode(text, json_string_value(encoded)))
        return fail(error, "the ConfigMap has no such key; put the policy under " POLICY_KEY);
    return text->length <= POLICY_SIZE_LIMIT ||
           fail(error, "it is larger than %d KiB; shorten it", POLICY_SIZE_LIMIT >> 10);
}

// `config_map` is NULL if there is none.
static void offer(void *context, const json_t *config_map)
{
    struct policy_watch *source = context;
    struct error error;
    AUTO_BUFFER text = {0};
    json_decref(source->reference);
    source->reference =
        json_pack("{ss ss sO sO}", "apiVersion", "v1", "kind", "ConfigMap", "name",
                  json_at(config_map, "metadata.name"), "uid", json_at(config_map, "metadata.uid"));
    bool readable = read_policy(config_map, &text, &error);
    if (!readable) {
        buffer_clear(&text);
        buffer_printf(&text, "%s: %s", source->origin, error.text);
    }
    reloader_offer(source->reloader, source->origin, &text, readable);
}

static void on_list(void *context, const struct list_result *result, bool whole)
{
    struct policy_watch *source = context;
    if (!whole)
        source->on_failure(source->context, result->reply, source->object.failures);
}

void policy_watch_init(struct policy_watch *source, const char *namespace, const char *name)
{
    if (!name)
        return;
    source->origin = xasprintf("configmap/%s/" POLICY_KEY, name);
    source->object = (struct reflector){source->client,     "/api/v1", "configmaps",
                                        namespace,          name,      config_map_shape,
                                        .on_list = on_list, source,    .on_only_object = offer};
    reflector_start(&source->object);
}

void policy_watch_free(struct policy_watch *source)
{
    reflector_free(&source->object);
    json_decref(source->reference);
    free(source->origin);
}
