#include "forecast/snapshot/dump_objects.h"

#include "base/intern.h"
#include "forecast/snapshot/dump_fault.h"
#include "k8s/decode.h"
#include "k8s/fields.h"
#include "model/names.h"

struct known_object {
    uint64_t version;
    size_t place; // for snapshot_replace
};

// An item that states no kind, of a list that states its own only after its items.
struct waiting_item {
    char *text;
    size_t length, line;
};

// clang-format off
#define PRESENCE ((const struct shape[]){{NULL}})
static const struct shape head_shape[] = {
    {"kind"}, {"apiVersion"}, {"metadata", SHAPE({"name"}, {"namespace"}, {"resourceVersion"})},
    {"items", PRESENCE}, {"spec", SHAPE({"containers", PRESENCE})}, {"involvedObject", PRESENCE},
    {NULL}};
// clang-format on

bool dump_kind_is_essential(int kind)
{
    return kind == KIND_NODE || kind == KIND_POD || kind == KIND_BUDGET;
}

// A damaged kind must not pass for another resource, or its object would be left out unnoticed.
static int kind_of(const char *name, const char *api_version)
{
    const char *slash = strchr(api_version, '/');
    size_t group = slash ? (size_t)(slash - api_version) : 0;
    for (int i = 0; i < KIND_COUNT; i++) {
        if (strcasecmp(name, kinds[i].name) == 0 &&
            (!*api_version ||
             (strlen(kinds[i].group) == group && memcmp(kinds[i].group, api_version, group) == 0)))
            return i;
    }
    // A Status is the error that a server sent in place of the objects.
    return *name && name_is_label_value(name) && !streq(name, "Status") ? OTHER_KIND : NO_KIND;
}

static bool names_a_list(const char *kind)
{
    size_t length = kind ? strlen(kind) : 0;
    return length >= 4 && streq(kind + length - 4, "List");
}

static int kind_of_items(const struct dump_list *list)
{
    AUTO_FREE char *name =
        names_a_list(list->kind) ? xstrndup(list->kind, strlen(list->kind) - 4) : xstrdup("");
    return kind_of(name, list->api_version ? list->api_version : "");
}

// The kind of an object, as far as its list has been read.
static int kind_so_far(const struct dump_list *list, const json_t *head)
{
    const char *kind = json_text_at(head, "kind"), *api_version = json_text_at(head, "apiVersion");
    bool grouped = list->api_version && strchr(list->api_version, '/');
    if (*kind)
        return kind_of(kind, !*api_version && grouped ? list->api_version : api_version);
    if (list->kind && list->api_version && kind_of_items(list) != NO_KIND)
        return kind_of_items(list);
    // Only built-in objects lack a kind. The most numerous are told by a field, so need not wait.
    if (!grouped && json_at(head, "spec.containers") && json_at(head, "metadata.name"))
        return KIND_POD;
    return json_at(head, "involvedObject") ? kind_of("Event", "v1") : NO_KIND;
}

// Tools that pass a dump through floats write 2000000000 as 2e+09.
static void restore_integers(json_t *value)
{
    int64_t number;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        json_t *member = json_object_iter_value(at);
        if (json_is_real(member) && json_whole_number(json_real_value(member), &number))
            json_object_iter_set_new(value, at, json_integer(number));
        else
            restore_integers(member);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        restore_integers(json_array_get(value, i));
}

// A name may be a number, where YAML has lost its quotes.
static void add_to_key(struct buffer *key, const json_t *name)
{
    bool ok = true;
    const char *text = field_scalar(name, &ok);
    buffer_add(key, "", 1);
    buffer_puts(key, text);
    intern_release(text);
}

static bool add_object(struct dump_file *file, enum object_kind kind, const json_t *head,
                       struct slice text, size_t line)
{
    struct dump *dump = file->dump;
    if (kind == KIND_LEDGER && !streq(json_text_at(head, "metadata.name"), LEDGER_NAME))
        return true;
    AUTO_JSON object = skim(text, kinds[kind].shape);
    if (!object)
        return dump_fail_syntax(file->error, text, line);
    restore_integers(object);

    AUTO_BUFFER key = {0};
    buffer_puts(&key, kinds[kind].name);
    add_to_key(&key, kinds[kind].namespaced ? json_at(head, "metadata.namespace") : NULL);
    add_to_key(&key, json_at(head, "metadata.name"));
    void **slot = table_slot(&dump->known, key.data, key.length);
    struct known_object *known = *slot;
    uint64_t version = decode_version(head);
    if (known && version < known->version)
        return true;
    size_t place = known ? known->place : snapshot_count(dump->snapshot, kind);
    if (known ? !snapshot_replace(dump->snapshot, kind, place, object)
              : !snapshot_add(dump->snapshot, kind, object))
        return dump_fail_field(file->error, kind, object, text.length, line);
    if (!known)
        known = *slot = xcalloc(1, sizeof *known);
    *known = (struct known_object){version, place};
    return true;
}

static bool add_as(struct dump_file *file, int kind, const json_t *head, struct slice text,
                   size_t line)
{
    bool named = json_at(head, "metadata.name");
    if (kind == NO_KIND && named && !json_at(head, "kind"))
        kind = file->kind_by_path;
    file->holds_kindless |= kind == NO_KIND && named;
    file->holds_essential |= dump_kind_is_essential(kind);
    file->holds_other |= kind == OTHER_KIND;
    if (kind == NO_KIND && !*file->stray.text)
        fail(&file->stray,
             "%zu: this is no Kubernetes object, as it has no valid kind; make the dump "
             "with " DUMP_COMMAND,
             line);
    return kind < 0 || add_object(file, (enum object_kind)kind, head, text, line);
}

static bool add_waiting(struct dump_list *list)
{
    int kind = kind_of_items(list);
    bool ok = true;
    for (size_t i = 0; ok && i < list->waiting_count; i++) {
        struct waiting_item *item = &list->waiting[i];
        struct slice text = {item->text, item->length};
        AUTO_JSON head = skim(text, head_shape);
        ok = add_as(list->file, kind, head, text, item->line);
        replace_string(&item->text, NULL);
    }
    return ok;
}

struct nested_list {
    struct dump_list list;
    size_t line;
};

static bool add_nested_item(void *context, struct slice text)
{
    struct nested_list *nested = context;
    return dump_add_item(&nested->list, text, nested->line);
}

// A list whose items are still in its text: one within another, or one that has none left.
static bool add_whole_list(struct dump_file *file, const json_t *head, struct slice text,
                           size_t line)
{
    const json_t *items = json_is_array(head) ? head : json_object_get(head, "items");
    struct nested_list nested = {{file}, line};
    struct dump_list *list = &nested.list;
    dump_list_describe(list, json_text_at(head, "kind"), json_text_at(head, "apiVersion"));
    int kind = kind_of_items(list);
    if (kind >= 0)
        file->dump->snapshot->has[kind] = true;
    file->holds_pod_list |= kind == KIND_POD;
    // Rancher's bundles spell null as a string.
    bool ok = !items || json_is_array(items) || json_is_null(items) ||
              streq(json_string_value(items), "null") ||
              fail(file->error, "%zu: items is not a list; make the dump again", line);
    ok = ok && skim_items(text, add_nested_item, &nested) && add_waiting(list);
    dump_list_clear(list);
    return ok;
}

void dump_list_describe(struct dump_list *list, const char *kind, const char *api_version)
{
    replace_string(&list->kind, is_set(kind) ? xstrdup(kind) : NULL);
    replace_string(&list->api_version, is_set(api_version) ? xstrdup(api_version) : NULL);
    list->file->holds_essential |= dump_kind_is_essential(kind_of_items(list));
}

static bool add_value(struct dump_list *list, const json_t *head, struct slice text, size_t line)
{
    const char *name = json_text_at(head, "kind");
    if (json_is_array(head) || (*name ? names_a_list(name) : json_at(head, "items") != NULL))
        return add_whole_list(list->file, head, text, line);
    int kind = kind_so_far(list, head);
    if (kind != NO_KIND || *name || !json_is_object(json_at(head, "metadata")))
        return add_as(list->file, kind, head, text, line);
    *APPEND(list->waiting, list->waiting_count) = (struct waiting_item){
        memcpy(xcalloc(text.length, 1), text.at, text.length), text.length, line};
    return true;
}

bool dump_add_item(struct dump_list *list, struct slice text, size_t line)
{
    AUTO_JSON head = skim(text, head_shape);
    return head ? add_value(list, head, text, line)
                : dump_fail_syntax(list->file->error, text, line);
}

bool dump_end_document(struct dump_list *list, struct slice text, size_t line)
{
    AUTO_JSON head = skim(text, head_shape);
    if (!head)
        return dump_fail_syntax(list->file->error, text, line);
    list->file->holds_anything = true;
    dump_list_describe(list, json_text_at(head, "kind"), json_text_at(head, "apiVersion"));
    bool ok = add_value(list, head, text, line) && add_waiting(list);
    dump_list_clear(list);
    return ok;
}

void dump_list_clear(struct dump_list *list)
{
    while (list->waiting_count)
        free(list->waiting[--list->waiting_count].text);
    free(list->waiting);
    free(list->kind);
    free(list->api_version);
    *list = (struct dump_list){list->file};
}
