#include "forecast/guard_notes.h"

#include "model/placement.h"

#define UNRESTRAINED "the built-in controller, if it runs, deletes pods as their tolerations end"

// Whether evictd keeps the pod for now under a NoExecute taint that it does not tolerate.
static bool waits_untolerated(const struct row *row, mono_t now)
{
    bool kept = row->decision.cause.reason == REASON_RULE_SKIPS ||
                (row_leaves(row) && (row->leaves_at > now || row->state == ROW_PAUSED));
    return kept && !tolerates_all(row->input.pod, row->input.node, EFFECT_NO_EXECUTE);
}

static const char *const status_notes[] = {
    [GUARD_STATUS_ACTIVE] = "Guard: active, so the built-in controller deletes no pod.",
    [GUARD_STATUS_INACTIVE] = "Guard: installed but not active, so " UNRESTRAINED ".",
    [GUARD_STATUS_OFF] = "Guard: not installed, so " UNRESTRAINED ".",
};

void forecast_note_guard(struct forecast *forecast, const struct policy *policy, bool from_dump)
{
    size_t untolerated = 0, with_devices = 0;
    for (const struct row *row = forecast->rows; row < forecast->rows + forecast->count; row++) {
        untolerated += waits_untolerated(row, forecast->now.mono);
        with_devices += row->input.pod->placement && row->input.pod->placement->claims_devices;
    }
    if (policy->builtin_is_off && forecast->guard != GUARD_STATUS_ACTIVE)
        forecast_note(forecast, "The built-in controller is off, as the policy says.");
    else if (forecast->guard == GUARD_STATUS_UNKNOWN)
        forecast_note(forecast, "Guard: unknown, as %s. Without it, " UNRESTRAINED ".",
                      from_dump ? "a dump can't show it"
                                : "the ServiceAccount evictd-guard could not be listed");
    else
        forecast_note(forecast, "%s", status_notes[forecast->guard]);
    if (untolerated)
        forecast_note(forecast,
                      "A kubelet that restarts fails the pods that wait under a NoExecute taint "
                      "without tolerating it (%zu here). For a long wait, use a timed toleration "
                      "or a NoSchedule drain taint.",
                      untolerated);
    if (with_devices)
        forecast_note(forecast,
                      "Device taints have a controller of their own, which may delete pods with "
                      "resource claims (%zu here) whatever evictd decides.",
                      with_devices);
}
