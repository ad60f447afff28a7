#include "model/outcome.h"

const char *const outcome_names[OUTCOME_COUNT] = {
    [OUTCOME_ACCEPTED] = "accepted",
    [OUTCOME_GONE] = "gone",
    [OUTCOME_UNSENT] = "unsent",
    [OUTCOME_ABORTED] = "aborted",
    [OUTCOME_BUDGET] = "budget",
    [OUTCOME_MULTIPLE_BUDGETS] = "multiple-budgets",
    [OUTCOME_ADMISSION] = "admission",
    [OUTCOME_WEBHOOK] = "webhook",
    [OUTCOME_NAMESPACE_TERMINATING] = "namespace-terminating",
    [OUTCOME_THROTTLED] = "throttled",
    [OUTCOME_FORBIDDEN] = "forbidden",
    [OUTCOME_SERVER] = "server",
    [OUTCOME_NETWORK] = "network",
};

bool outcome_is_refusal(enum outcome outcome)
{
    return outcome == OUTCOME_BUDGET || outcome == OUTCOME_MULTIPLE_BUDGETS ||
           outcome == OUTCOME_ADMISSION || outcome == OUTCOME_WEBHOOK ||
           outcome == OUTCOME_NAMESPACE_TERMINATING;
}

bool outcome_is_failure(enum outcome outcome)
{
    return outcome == OUTCOME_THROTTLED || outcome == OUTCOME_FORBIDDEN ||
           outcome == OUTCOME_SERVER || outcome == OUTCOME_NETWORK;
}

bool outcome_may_have_worked(enum outcome outcome)
{
    return outcome == OUTCOME_ACCEPTED || outcome == OUTCOME_ABORTED || outcome == OUTCOME_SERVER ||
           outcome == OUTCOME_NETWORK;
}
