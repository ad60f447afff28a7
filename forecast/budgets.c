#include "forecast/budgets.h"

#include "base/table.h"
#include "forecast/impact.h"

struct account {
    const struct budget *budget;
    int64_t allowed; // below 0 while more pods must be Ready than are
    mono_t *refills; // when each disruption comes back, in the order of spending
    size_t refill_count, refills_used;
    mono_t last_refill;
    struct row **waiters; // in the order of asking
    size_t waiter_count, waiters_served;
};

// The budgets that ask for one label. Strings are interned, so their addresses are the key.
// `value` is NULL for any value, and `label` too for the budgets that ask for no label.
struct bucket_key {
    const char *namespace, *label, *value;
};

struct bucket_of_budgets {
    size_t askers;
    struct account **accounts;
    size_t count;
};

struct budgets {
    struct account *accounts;
    size_t count;
    struct table buckets;
    void (*on_allowed)(struct row *row);
};

static struct bucket_of_budgets *make_bucket(struct budgets *budgets, struct bucket_key key)
{
    void **slot = table_slot(&budgets->buckets, &key, sizeof key);
    if (!*slot)
        *slot = xcalloc(1, sizeof(struct bucket_of_budgets));
    return *slot;
}

static void free_bucket(void *value)
{
    struct bucket_of_budgets *bucket = value;
    free(bucket->accounts);
    free(bucket);
}

static size_t bucket_count(const struct requirement *requirement)
{
    return requirement->op == OP_IN ? requirement->count : requirement->op == OP_EXISTS;
}

static struct bucket_of_budgets *bucket_for(struct budgets *budgets, const struct budget *budget,
                                            const struct requirement *requirement, size_t i)
{
    const char *value = requirement->op == OP_IN ? requirement->values[i] : NULL;
    return make_bucket(budgets, (struct bucket_key){budget->namespace, requirement->key, value});
}

// Adds `more` to the askers of each label that the budget asks for.
// Returns the requirement that the fewest budgets share, or NULL if it asks for no label.
static const struct requirement *rarest(struct budgets *budgets, const struct budget *budget,
                                        size_t more)
{
    const struct requirement *best = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t r = 0; r < budget->selector.count; r++) {
        const struct requirement *requirement = &budget->selector.items[r];
        size_t askers = 0;
        for (size_t i = 0; i < bucket_count(requirement); i++)
            askers += bucket_for(budgets, budget, requirement, i)->askers += more;
        if (askers && askers < fewest) {
            fewest = askers;
            best = requirement;
        }
    }
    return best;
}

// Each budget is filed under its rarest label, so that a pod is compared with few.
static void file_budget(struct budgets *budgets, struct account *account)
{
    const struct budget *budget = account->budget;
    const struct requirement *requirement = rarest(budgets, budget, 0);
    for (size_t i = 0; i < (requirement ? bucket_count(requirement) : 1); i++) {
        struct bucket_of_budgets *bucket =
            requirement ? bucket_for(budgets, budget, requirement, i)
                        : make_bucket(budgets, (struct bucket_key){budget->namespace, NULL, NULL});
        *APPEND(bucket->accounts, bucket->count) = account;
    }
}

static void search_bucket(const struct budgets *budgets, const char *label, const char *value,
                          const struct pod *pod, struct account *found[2])
{
    struct bucket_key key = {pod->namespace, label, value};
    const struct bucket_of_budgets *bucket = table_get(&budgets->buckets, &key, sizeof key);
    for (size_t i = 0; bucket && i < bucket->count && !found[1]; i++) {
        struct account *account = bucket->accounts[i];
        if (account != found[0] && selector_matches(&account->budget->selector, &pod->labels, NULL))
            found[found[0] ? 1 : 0] = account;
    }
}

static void find_accounts(const struct budgets *budgets, const struct pod *pod,
                          struct account *found[2])
{
    found[0] = found[1] = NULL;
    search_bucket(budgets, NULL, NULL, pod, found);
    for (size_t i = 0; i < pod->labels.count; i++) {
        const struct label *label = &pod->labels.items[i];
        search_bucket(budgets, label->key, label->value, pod, found);
        search_bucket(budgets, label->key, NULL, pod, found);
    }
    if (found[1] && strcmp(found[0]->budget->name, found[1]->budget->name) > 0) {
        struct account *first = found[1];
        found[1] = found[0];
        found[0] = first;
    }
}

static void refill(const struct budgets *budgets, struct account *account, mono_t at)
{
    if (account->allowed < 0) {
        account->allowed++;
        return;
    }
    account->last_refill = MAX(account->last_refill, at);
    while (account->waiters_served < account->waiter_count) {
        struct row *waiter = account->waiters[account->waiters_served++];
        if (waiter->step != STEP_DONE) {
            waiter->allowed_at = MAX(at, waiter->asked_at);
            budgets->on_allowed(waiter);
            return;
        }
    }
    *APPEND(account->refills, account->refill_count) = at;
}

static struct account *account_of(const struct budgets *budgets, const struct pod *pod)
{
    struct account *found[2];
    find_accounts(budgets, pod, found);
    return found[0];
}

struct budgets *budgets_new(const struct snapshot *snapshot, struct moment now,
                            void (*on_allowed)(struct row *row))
{
    struct budgets *budgets = xcalloc(1, sizeof *budgets);
    budgets->on_allowed = on_allowed;
    budgets->accounts = xcalloc(snapshot->budget_count, sizeof *budgets->accounts);
    for (size_t i = 0; i < snapshot->budget_count; i++) {
        const struct budget *budget = snapshot->budgets[i];
        if (!budget->selects)
            continue;
        int64_t missing = MAX(budget->desired, 0) - MAX(budget->healthy, 0);
        budgets->accounts[budgets->count++] =
            (struct account){budget, budget->allowed > 0 ? budget->allowed : -MAX(missing, 0),
                             .last_refill = LONG_AGO};
        rarest(budgets, budget, 1);
    }
    for (size_t i = 0; i < budgets->count; i++)
        file_budget(budgets, &budgets->accounts[i]);
    // In a drain under way, the replacements that are starting will open the budget again.
    for (size_t i = 0; i < snapshot->pod_count; i++) {
        const struct pod *pod = snapshot->pods[i];
        struct account *account =
            pod_is_starting(pod, snapshot, now) ? account_of(budgets, pod) : NULL;
        if (account)
            refill(budgets, account, pod_started_by(pod, now.mono));
    }
    return budgets;
}

void budgets_free(struct budgets *budgets)
{
    table_free(&budgets->buckets, free_bucket);
    for (size_t i = 0; i < budgets->count; i++) {
        free(budgets->accounts[i].refills);
        free(budgets->accounts[i].waiters);
    }
    free(budgets->accounts);
    free(budgets);
}

// Whether the pod goes without spending a disruption. One that is replaced first brings its own,
// and one that is not Ready counts on the replacements of the others that are not.
static bool goes_free(const struct budget *budget, const struct row *row)
{
    if (row->input.pod->set_unready) // It has had its turn.
        return true;
    if (row->replaced_first)
        return budget->healthy + (row->input.pod->ready ? 0 : (int64_t)row->impact->unready) >=
               budget->desired;
    return !row->input.pod->ready &&
           (budget->lets_unready_go || (budget->desired > 0 && budget->healthy >= budget->desired));
}

void budgets_look(struct budgets *budgets, struct row *row)
{
    struct account *found[2] = {0};
    if (row->input.pod->phase == PHASE_RUNNING)
        find_accounts(budgets, row->input.pod, found);
    for (size_t i = 0; i < COUNT(found); i++)
        row->budgets[i] = found[i] ? found[i]->budget : NULL;
    const struct account *account = found[0];
    // The Eviction API refuses every pod that has several budgets.
    row->budget_effect = !account                                                  ? BUDGET_NONE
                         : found[1]                                                ? BUDGET_BLOCKS
                         : goes_free(account->budget, row) || account->allowed > 0 ? BUDGET_ALLOWS
                         : account->refills_used < account->refill_count           ? BUDGET_WAITS
                                                                                   : BUDGET_BLOCKS;
}

void budgets_ask(struct budgets *budgets, struct row *row)
{
    budgets_look(budgets, row);
    row->asked_at = row->leaves_at;
    row->allowed_at = row->budgets[1] ? NEVER : row->asked_at;
    if (!row->budgets[0] || row->budgets[1] || goes_free(row->budgets[0], row))
        return;
    struct account *account = account_of(budgets, row->input.pod);
    if (account->allowed > 0) {
        account->allowed--;
    } else if (account->refills_used < account->refill_count) {
        mono_t at = account->refills[account->refills_used++];
        row->allowed_at = MAX(row->asked_at, at);
    } else {
        row->allowed_at = NEVER;
        *APPEND(account->waiters, account->waiter_count) = row;
    }
}

void budgets_note_gone(struct budgets *budgets, struct row *row)
{
    if (!row->budgets[0])
        return;
    struct account *account = account_of(budgets, row->input.pod);
    bool forced = row->leaves_at < row->allowed_at, at_once = row->leaves_at == row->asked_at;
    bool progresses = !row->budgets[1] && account->last_refill > row->leaves_at;
    row->budget_effect = at_once                 ? (forced ? BUDGET_OVERRIDDEN : BUDGET_ALLOWS)
                         : !forced || progresses ? BUDGET_WAITS
                                                 : BUDGET_BLOCKS;
    if (forced && row->allowed_at != NEVER) // What was set aside for it goes to the next.
        refill(budgets, account, row->allowed_at);
    else if (!forced && !goes_free(account->budget, row) && row_recovers(row))
        refill(budgets, account, pod_replaced_by(row->input.pod, row->leaves_at));
}
