#include "drain/record.h"

#include "eviction/rules/policy.h"
#include "k8s/decode.h"
#include "k8s/fields.h"

const json_t *find_drain_taint(const json_t *node)
{
    return find_json_taint(node, DRAIN_TAINT_KEY, "NoSchedule");
}

const json_t *find_fence(const json_t *node)
{
    return find_json_taint(node, taint_keys[TAINT_OUT_OF_SERVICE], "NoExecute");
}

bool node_is_ready(const json_t *node)
{
    return field_equals(field_condition(json_at(node, "status"), "Ready"), "status", "True");
}

static json_t *annotation_of(const json_t *node)
{
    return json_object_get(json_at(node, "metadata.annotations"), DRAIN_ANNOTATION);
}

// One that can't be read is as good as none.
static json_t *read_record(const json_t *node)
{
    AUTO_JSON record = decode_drain_annotation(node);
    return json_is_object(record) ? json_incref(record) : json_object();
}

bool node_was_cordoned_by_drain(const json_t *node)
{
    AUTO_JSON record = read_record(node);
    return json_is_true(json_at(record, "cordoned"));
}

// One that has been set again since is someone else's.
bool node_was_fenced_by_drain(const json_t *node)
{
    AUTO_JSON record = read_record(node);
    return json_equal(json_at(record, "fenced"), json_at(find_fence(node), "timeAdded"));
}

bool record_began_late(const json_t *node)
{
    AUTO_JSON record = read_record(node);
    return json_is_true(json_at(record, "late"));
}

static json_t *find_entry(const json_t *workloads, const json_t *wanted)
{
    static const char *const keys[] = {"namespace", "workload", "ownerKind", "name"};
    size_t i;
    json_t *each;
    json_array_foreach(workloads, i, each) {
        bool same = true;
        for (size_t k = 0; same && k < COUNT(keys); k++)
            same = json_equal(json_at(each, keys[k]), json_at(wanted, keys[k]));
        if (same)
            return each;
    }
    return NULL;
}

static void add_workloads(json_t *record, const json_t *node, const json_t *workloads)
{
    AUTO_JSON known = decode_recorded_workloads(node);
    if (!known)
        return;
    size_t i;
    json_t *each;
    json_array_foreach(workloads, i, each) {
        json_t *entry = find_entry(known, each);
        // A second `drain` may have accepted more.
        AUTO_JSON accepted = json_pack(
            "{sO* sO* sO*}", "floor", json_at(each, "floor"), "pending", json_at(each, "pending"),
            "unready",
            json_at(each, "floor") && !json_at(entry, "unready") ? json_at(each, "unready") : NULL);
        if (entry)
            json_object_update(entry, accepted);
        else
            json_array_append(known, each);
    }
    json_object_set(record, "workloads", known);
}

// A `record` of NULL removes the annotation.
static json_t *make_patch(const json_t *node, json_t *spec, const json_t *record)
{
    AUTO_JSON before = annotation_of(node) ? read_record(node) : NULL;
    if (!json_object_size(spec) && (record ? json_equal(record, before) : !before))
        return NULL;
    AUTO_BUFFER text = {0};
    if (record)
        json_write(&text, record);
    return json_pack("{s{ss s{ss?}} sO}", "metadata", "resourceVersion",
                     json_text_at(node, "metadata.resourceVersion"), "annotations",
                     DRAIN_ANNOTATION, text.data, "spec", spec);
}

// All but the drain's taint and `fence`, which may be NULL.
static json_t *other_taints(const json_t *node, const json_t *fence)
{
    size_t i;
    const json_t *drain = find_drain_taint(node);
    json_t *taint, *others = json_array(), *taints = json_at(node, "spec.taints");
    json_array_foreach(taints, i, taint) {
        if (taint != drain && taint != fence)
            json_array_append(others, taint);
    }
    return others;
}

static void add_cordon(json_t *spec, json_t *record, const json_t *node)
{
    bool cordons = !json_is_true(json_at(node, "spec.unschedulable"));
    if (cordons)
        json_object_set_new(spec, "unschedulable", json_true());
    json_object_set_new(record, "cordoned",
                        json_boolean(cordons || node_was_cordoned_by_drain(node)));
}

json_t *patch_to_cordon(const json_t *node)
{
    AUTO_JSON spec = json_object();
    AUTO_JSON record = read_record(node);
    add_cordon(spec, record, node);
    return make_patch(node, spec, record);
}

static bool accepts_danger(const json_t *workloads)
{
    size_t i;
    const json_t *each;
    json_array_foreach(workloads, i, each) {
        if (json_at(each, "floor") || json_at(each, "pending"))
            return true;
    }
    return false;
}

json_t *patch_to_drain(const json_t *node, const json_t *workloads, const char *now, const char *by)
{
    AUTO_JSON spec = json_object();
    AUTO_JSON record = read_record(node);
    AUTO_JSON known = decode_recorded_workloads(node);
    const json_t *old = find_drain_taint(node);
    add_cordon(spec, record, node);
    // Under a taint that was set by hand, only what was accepted needs a record.
    if (known || (old && !accepts_danger(workloads))) {
        add_workloads(record, node, workloads);
        return make_patch(node, spec, record);
    }
    const char *since = *json_text_at(old, "timeAdded") ? json_text_at(old, "timeAdded") : now;
    json_t *taints = other_taints(node, NULL);
    json_array_append_new(taints, json_pack("{ss ss* ss ss}", "key", DRAIN_TAINT_KEY, "value",
                                            json_string_value(json_at(old, "value")), "effect",
                                            "NoSchedule", "timeAdded", since));
    json_object_set_new(spec, "taints", taints);
    json_object_set_new(record, "since", json_string(since));
    json_object_set_new(record, "workloads", json_deep_copy(workloads));
    json_object_del(record, "late");
    json_object_del(record, "by");
    if (by && !old)
        json_object_set_new(record, "by", json_safe_string(by, 300));
    if (old)
        json_object_set_new(record, "late", json_true());
    return make_patch(node, spec, record);
}

json_t *patch_to_fence(const json_t *node, const char *now)
{
    if (find_fence(node))
        return NULL;
    AUTO_JSON record = read_record(node);
    AUTO_JSON spec =
        json_pack("{s[{ss ss ss ss}]}", "taints", "key", taint_keys[TAINT_OUT_OF_SERVICE], "value",
                  "nodeshutdown", "effect", "NoExecute", "timeAdded", now);
    json_array_extend(json_at(spec, "taints"), json_at(node, "spec.taints"));
    json_object_set_new(record, "fenced", json_string(now));
    return make_patch(node, spec, record);
}

json_t *patch_to_record(const json_t *node, const json_t *workloads)
{
    AUTO_JSON spec = json_object();
    AUTO_JSON record = read_record(node);
    add_workloads(record, node, workloads);
    return annotation_of(node) ? make_patch(node, spec, record) : NULL;
}

// Takes `patch`, which has a record. A `value` of NULL removes the label.
static json_t *with_label(json_t *patch, const char *value)
{
    json_object_set_new(json_at(patch, "metadata"), "labels",
                        json_pack("{ss?}", EXCLUDE_LABEL, value));
    return patch;
}

json_t *patch_to_exclude(const json_t *node)
{
    if (json_object_get(json_at(node, "metadata.labels"), EXCLUDE_LABEL))
        return NULL;
    AUTO_JSON spec = json_pack("{sb}", "unschedulable", true);
    AUTO_JSON record = read_record(node);
    json_object_set_new(record, "excluded", json_true());
    return with_label(make_patch(node, spec, record), "true");
}

json_t *patch_to_undrain(const json_t *node)
{
    AUTO_JSON spec = json_object();
    AUTO_JSON record = read_record(node);
    const json_t *fence = node_was_fenced_by_drain(node) ? find_fence(node) : NULL;
    if (find_drain_taint(node) || fence)
        json_object_set_new(spec, "taints", other_taints(node, fence));
    if (node_was_cordoned_by_drain(node))
        json_object_set_new(spec, "unschedulable", json_null());
    json_t *patch = make_patch(node, spec, NULL);
    return json_is_true(json_at(record, "excluded")) ? with_label(patch, NULL) : patch;
}
