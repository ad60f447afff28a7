#include "eviction/rules/stamps.h"

#include "eviction/rules/decide.h"

#include <openssl/sha.h>

uint64_t id_of_uid(const char *uid)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)uid, strlen(uid), digest);
    uint64_t id = 0;
    for (size_t i = 0; i < sizeof id; i++)
        id = id << 8 | digest[i];
    return id;
}

uint64_t id_of_taint(const char *uid, const struct taint *taint)
{
    AUTO_FREE char *name =
        xasprintf("%s/%s=%s:%s", uid, taint->key, taint->value, effect_names[taint->effect]);
    return id_of_uid(name);
}

void stamps_add(struct stamps *stamps, uint64_t id, wall_t time)
{
    *APPEND(stamps->items, stamps->count) = (struct stamp){id, time};
}

int compare_ids(const void *one, const void *other)
{
    uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

void stamps_sort(struct stamps *stamps)
{
    if (stamps->count)
        qsort(stamps->items, stamps->count, sizeof *stamps->items, compare_ids);
}

struct stamp *stamps_find(const struct stamps *sorted, uint64_t id)
{
    struct stamp key = {.id = id};
    return sorted->count ? bsearch(&key, sorted->items, sorted->count, sizeof key, compare_ids)
                         : NULL;
}

void stamps_put(struct stamps *sorted, uint64_t id, wall_t time)
{
    struct stamp *place = stamps_find(sorted, id);
    if (!place) {
        place = APPEND(sorted->items, sorted->count);
        for (; place > sorted->items && place[-1].id > id; place--)
            *place = place[-1];
        *place = (struct stamp){id, time};
    }
    place->time.ms = MAX(place->time.ms, time.ms);
}

void stamps_free(struct stamps *stamps)
{
    free(stamps->items);
    *stamps = (struct stamps){0};
}

// If nobody wrote the ledger for a minute, the control plane may have been down again since.
mono_t saved_took_over_at(const struct saved_waits *saved, struct moment now)
{
    mono_t at = past_time(saved->took_over_at, now);
    bool unbroken = past_time(saved->written_at, now) >= now.mono - OUTAGE_NOTICED;
    return unbroken && at >= now.mono - OUTAGE_REMEMBERED ? at : LONG_AGO;
}

void saved_waits_free(struct saved_waits *saved)
{
    stamps_free(&saved->force_waits);
    stamps_free(&saved->node_slots);
    stamps_free(&saved->draining);
    stamps_free(&saved->removals);
    *saved = (struct saved_waits){0};
}
