#include "drain/volumes.h"

// Maps the name by which a node's status knows a volume to that of its PersistentVolume.
static json_t *names_by_handle(const struct progress *progress)
{
    json_t *names = json_object();
    for (const struct mirrored *item = progress->mirrors[FOLLOWED_VOLUMES].items; item;
         item = item->hh.next) {
        const json_t *volume = item->object;
        AUTO_FREE char *handle =
            xasprintf("kubernetes.io/csi/%s^%s", json_text_at(volume, "spec.csi.driver"),
                      json_text_at(volume, "spec.csi.volumeHandle"));
        json_object_set_nocheck(names, handle, json_at(volume, "metadata.name"));
    }
    return names;
}

// A node's status serves where VolumeAttachments can't be read, and for drivers that have none.
static void add_attached(struct progress *progress)
{
    AUTO_JSON names = NULL;
    for (const struct mirrored *item = progress->mirrors[FOLLOWED_ATTACHMENTS].items; item;
         item = item->hh.next) {
        struct drained_node *node =
            progress_node(progress, json_text_at(item->object, "spec.nodeName"));
        const char *name = json_text_at(item->object, "spec.source.persistentVolumeName");
        if (node && *name)
            json_object_set_new(node->volumes, name, json_true());
    }
    for (struct drained_node *node = progress->nodes; node < progress->nodes + progress->node_count;
         node++) {
        size_t i;
        const json_t *each,
            *attached = json_at(mirror_find(&progress->mirrors[FOLLOWED_NODES], "", node->name),
                                "status.volumesAttached");
        json_array_foreach(attached, i, each) {
            names = names ? names : names_by_handle(progress);
            const char *handle = json_text_at(each, "name");
            const char *name = json_string_value(json_object_get(names, handle));
            json_object_set_new(node->volumes, name ? name : handle, json_true());
        }
    }
}

static bool uses(const struct pod *pod, const json_t *claim)
{
    const char *name = json_text_at(claim, "name");
    size_t length = strlen(pod->name);
    // The claim of an ephemeral volume is named after its pod.
    bool found = !strncmp(name, pod->name, length) && name[length] == '-';
    for (const char **each = pod->claims; each && *each; each++)
        found |= streq(*each, name);
    return found && streq(json_text_at(claim, "namespace"), pod->namespace);
}

// Each claim that no known volume answers for accounts for one unknown volume.
static void drop_volumes_of(const struct progress *progress, const struct pod *pod, json_t *volumes)
{
    const struct mirror *known = &progress->mirrors[FOLLOWED_VOLUMES];
    size_t claims = 0;
    while (pod->claims && pod->claims[claims])
        claims++;
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(volumes, next, name, value)
    {
        if (uses(pod, json_at(mirror_find(known, "", name), "spec.claimRef"))) {
            claims -= claims != 0;
            json_object_del(volumes, name);
        }
    }
    json_object_foreach_safe(volumes, next, name, value)
    {
        if (claims && !mirror_find(known, "", name)) {
            claims--;
            json_object_del(volumes, name);
        }
    }
}

void volumes_find_attached(struct progress *progress)
{
    for (size_t i = 0; i < progress->node_count; i++)
        replace_json(&progress->nodes[i].volumes, json_object());
    add_attached(progress);
    // A pod that is still there keeps its volumes. It stays, or is waited for anyway.
    for (size_t i = 0; i < progress->forecast.count; i++) {
        const struct pod *pod = progress->forecast.rows[i].input.pod;
        if (pod->phase != PHASE_FINISHED)
            drop_volumes_of(progress, pod, progress_node(progress, pod->node)->volumes);
    }
    // Kubernetes detaches the volumes of a machine that has gone only minutes later.
    for (size_t i = 0; i < progress->node_count; i++) {
        if (progress->nodes[i].stage == NODE_DELETED)
            json_object_clear(progress->nodes[i].volumes);
    }
}
