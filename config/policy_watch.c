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
static void offer(struct policy_watch *source, const json_t *config_map)
{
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

static bool on_item(void *context, const json_t *item)
{
    struct policy_watch *source = context;
    json_decref(source->listed);
    source->listed = json_deep_copy(item);
    return true;
}

static void on_list_end(void *context, const struct list_result *result)
{
    struct policy_watch *source = context;
    AUTO_JSON config_map = source->listed;
    source->listed = NULL;
    if (!result->ok || result->undecodable) {
        source->list_at = mono_now() + reply_backoff(result->reply, ++source->failures);
        source->on_failure(source->context, result->reply, source->failures);
        return;
    }
    source->failures = 0;
    watch_start(&source->watch, result->version);
    offer(source, config_map);
}

static bool on_event(void *context, const struct event *event)
{
    AUTO_JSON config_map = event_object(event, config_map_shape);
    if (config_map)
        offer(context, event->type == EVENT_DELETED ? NULL : config_map);
    return config_map;
}

static void on_lost(void *context)
{
    struct policy_watch *source = context;
    source->list_at = source->watch.retry_at;
}

void policy_watch_init(struct policy_watch *source, const char *namespace, const char *name)
{
    source->list_at = name ? LONG_AGO : NEVER;
    source->origin = name ? xasprintf("configmap/%s/" POLICY_KEY, name) : NULL;
    source->listing =
        (struct listing){source->client, config_map_shape, on_item, on_list_end, source};
    source->watch = (struct watch){
        source->client, "configmaps",           on_event,     on_lost,
        source,         .namespace = namespace, .name = name, .last_alive_at = mono_now()};
}

void policy_watch_relist(struct policy_watch *source)
{
    // Without a running watch, a list is on its way already.
    if (source->watch.version)
        source->list_at = LONG_AGO;
}

mono_t policy_watch_step(struct policy_watch *source, mono_t now)
{
    struct watch *watch = &source->watch;
    if (now >= source->list_at) {
        source->list_at = NEVER;
        watch_stop(watch);
        // RBAC lets a list by name through on a right that is limited to that name.
        AUTO_FREE char *path = listing_path("/api/v1", watch->namespace, watch->resource,
                                            "metadata.name", watch->name);
        listing_start(&source->listing, path);
    }
    mono_t wake = source->origin ? watch_step(watch, now) : NEVER;
    return MIN(wake, source->list_at);
}

void policy_watch_free(struct policy_watch *source)
{
    json_decref(source->reference);
    listing_stop(&source->listing);
    watch_stop(&source->watch);
    json_decref(source->listed);
    free(source->origin);
}
