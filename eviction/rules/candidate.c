#include "eviction/rules/candidate.h"

void candidate_take_decision(struct candidate *candidate, const struct decision *decision,
                             const struct decide_input *input, mono_t now)
{
    candidate->node_failure = input->clocks->failure;
    candidate->due = decision && decision->cause.deadline <= now;
    candidate->early = decision && decision->replace_at <= now;
    if (!decision)
        return;
    const struct recorded_workload *recorded = node_recorded_workload(input->node, candidate->pod);
    candidate->due_at = decision->cause.deadline;
    candidate->due_to_failure =
        decision->failure_deadline <= now || node_is_out_of_service(input->node);
    candidate->failure_believed_at = failure_believed_at(input, candidate->due_at);
    candidate->needs_own_place =
        candidate->pod->repels_in_domain || spreads_over_domains(candidate->pod);
    candidate->replace_first = decision->cause.effective.value[SETTING_REPLACE_FIRST];
    candidate->unready_for = decision->unready_for;
    candidate->max_unavailable = decision->max_unavailable;
    candidate->accepted_floor = recorded ? recorded->floor : INT64_MAX;
    candidate->had_deployment = recorded;
    candidate->at_hard_end = decision->at_hard_end;
    candidate->force_after = decision->force_after;
}

bool landed_on_tainted_node(const struct decide_input *input, const struct decision *decision)
{
    return decision->verdict == VERDICT_EVICT &&
           pod_clock_arrived_after(&input->pod_clock, decision->cause.clock->start);
}

bool spreads_over_domains(const struct pod *pod)
{
    for (size_t i = 0; pod->placement && i < pod->placement->term_count; i++) {
        const struct pod_term *term = &pod->placement->terms[i];
        if (term->kind == TERM_SPREAD && !streq(term->topology_key, "kubernetes.io/hostname"))
            return true;
    }
    return false;
}

static const char *find_spread(const struct pod *pod, const struct node *own,
                               const struct node *other, bool same_domain)
{
    for (size_t i = 0; pod->placement && i < pod->placement->term_count; i++) {
        const struct pod_term *term = &pod->placement->terms[i];
        const char *domain = labels_get(&own->labels, term->topology_key);
        if (term->kind == TERM_SPREAD && term->selects && domain &&
            streq(domain, labels_get(&other->labels, term->topology_key)) == same_domain &&
            selector_matches(&term->selector, &pod->labels, NULL))
            return term->topology_key;
    }
    return NULL;
}

bool is_open_in_domain(const struct pod *pod, const struct node *own, const struct node *other)
{
    return other != own && !other->cordoned && find_spread(pod, own, other, true) &&
           taints_admit(pod, other) && !node_is_down(other) &&
           placement_selects(pod->placement, &other->labels, other->name);
}

const char *spread_key_between(const struct pod *pod, const struct node *own,
                               const struct node *other)
{
    return find_spread(pod, own, other, false);
}
