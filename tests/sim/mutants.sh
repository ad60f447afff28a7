#!/bin/bash
# Plants one bug at a time in a copy of one file, and fails unless the named check catches each.
# The arguments are what the simulation is linked from. `make sim-mutants` sets the variables.
set -euo pipefail
: "${COMPILE:?}" "${LIBS:?}" "${JOBS:?}"
objects=("$@")
read -ra compile <<<"$COMPILE"
read -ra libs <<<"$LIBS"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
planted=0 missed=0

# Any change of the product can change what a seed does, so the search has room for a rare bug.
seeds=500000
"${compile[@]}" "${objects[@]}" "${libs[@]}" -o "$work/sound"

# PROGRAM COUNT FIRST_SEED. Prints the first failure of the caller's check in its world, if any.
failure() {
    { timeout 10m "$work/$1" -j "$JOBS" -c "$check" -w "$world" "$2" "$3" 2>&1 || true; } |
        sed -n "/^FAILED $check:/{s/^FAILED //p;q}"
}

# COUNT FIRST_SEED. Sets `found`. A seed counts only if it holds without the bug.
search() {
    found=$(failure sim "$1" "$2")
    local seed=${found##*SEED=}
    [[ $found && ! $(failure sound 1 "${seed%)}") ]]
}

# [pin=SEED] plant BUG CHECK WORLD FILE OLD NEW [OLD NEW]...
# A pinned seed is tried first. That only saves time, so one that no longer works does no harm.
plant() {
    local bug=$1 check=$2 world=$3 file=$4 text found
    shift 4
    [[ $bug == *"${ONLY:-}"* ]] || return 0
    planted=$((planted + 1))
    text=$(<"$file")
    while (($#)); do
        if [[ $text != *"$1"* || ${text#*"$1"} == *"$1"* ]]; then
            echo "STALE $bug: $file must have this once: $1"
            missed=$((missed + 1))
            return
        fi
        text=${text/"$1"/"$2"}
        shift 2
    done
    # The linker then takes nothing from the archive's own copy.
    echo "$text" >"$work/mutant.c"
    "${compile[@]}" "$work/mutant.c" "${objects[@]}" "${libs[@]}" -o "$work/sim"
    if { [[ ${pin:-} ]] && search 1 "$pin"; } || search "$seeds" 1; then
        echo "caught $bug: $found"
    else
        echo "MISSED $bug${found:+, as this fails without it too: $found}"
        missed=$((missed + 1))
    fi
}

# The cache, and the writes that it has yet to show

plant 'an older version of a pod wins' early hard-end eviction/engine/inputs.c \
    '} else if (as_of >= cached->as_of) {' '} else if (true) {'
plant 'a pod on a node that is down counts' free failover eviction/engine/members.c \
    'node && node->clocks.failure.ended_at == NEVER' 'false'
plant 'a ReplicaSet has no surplus' surplus replacing eviction/engine/members.c \
    'return has_surplus;' 'return false;'
plant 'a change of a pod asks for no reconcile' late quiet eviction/engine/cache.c \
    'cached->changed = true;
    mark_dirty(engine, cached->workload, now);' ''
plant 'one step serves any number of requests' floor callers eviction/engine/removals.c \
    ' && workload->removals_sent <= due->step.margin' ''
plant 'a reconcile forgets when to look again' late quiet eviction/engine/reconcile.c \
    'wake_by(pass, decision.changes_at);' ''
plant 'a detachment counts only once the watch shows it' surge replacing eviction/engine/writes.c \
    'write->kind == ACTION_DETACH && !effects.detachment' 'false'
plant 'a count never goes stale' floor stateful eviction/engine/refresh.c \
    'followed->checked_at[each] + CHECKED_FOR' 'NEVER'
plant 'a late watch passes for a current one' floor services eviction/engine/inputs.c \
    ' && watch->version >= watch->awaited_version' ''
plant 'a parked pod stays parked' forgotten crowd eviction/pacing/pacer.c \
    'while (unpark(pacer))' 'while (false && unpark(pacer))'
plant 'an owner is never read again' quota failover eviction/engine/refresh.c \
    'MIN(read_again_at(engine, followed), sleeper' 'MIN(NEVER, sleeper'
plant 'a workload that lacks a pod is not woken' quota failover eviction/engine/recovery.c \
    'lacks ? MIN(followed->lacks_since, now) : NEVER' 'NEVER'
plant 'a lost watch is not listed again' late chaos k8s/reflector.c \
    'reflector->list_at = reflector->watch.retry_at;' ''

# Deadlines

plant 'arrival is ignored' early quiet eviction/rules/decide.c \
    ', input->pod_clock.arrival);' ', LONG_AGO);'
plant 'an outage carries over for every pod' early quiet eviction/rules/decide.c \
    ' && wait_for_taint(input, &twin).wait != NEVER' ''
plant 'a relist keeps a replaced taint' early unwatched eviction/rules/clocks.c \
    ' || (!same && !seen.live)' ''
plant 'a void ledger entry is used' early unwatched eviction/rules/clocks.c \
    'if (!same_fingerprint(entry->fingerprint, clock->fingerprint) &&' 'if (false &&'
plant 'a deadline is a second late' late quiet eviction/rules/decide.c \
    'time_add(under_taint.from, under_taint.wait);' \
    'time_add(under_taint.from + SECOND, under_taint.wait);'
plant 'a thawed replica ignores the ledger' late handover controller/feeds.c \
    '.lag = event->lag' '.lag = 0'

# Confirmation

plant 'the watch need not catch up' confirm chaos eviction/confirmation.c \
    'confirmation->read->version > watched->version' 'false'
plant 'a read never goes stale' confirm quiet eviction/confirmation.c \
    'now < confirmation_ends_at(confirmation) &&' ''
plant 'an older read will do' confirm quiet eviction/confirmation.c \
    'confirmation->read_began >= need.since &&' ''
plant 'a late pod watch is trusted' confirm chaos eviction/confirmation.c \
    'confirmation->pods_current &= pods_current;' ''
plant 'a request may leave late' confirm chaos controller/requests.c \
    'MIN(action->not_after, held_until)' 'held_until'

# Requests

plant 'a request runs on when its cause has gone' abort webhook eviction/removal.c \
    '!request_is_still_right(removal, event)' 'false'
plant 'a request is never closed' abort webhook controller/requests.c \
    'client_cancel(&pending->request);' 'return;'
plant 'a pause is ignored' standby quiet eviction/engine/reconcile.c \
    ' || engine->policy->paused' ''
plant 'the UID is left out' uid quiet k8s/calls.c \
    '"preconditions", "uid"' '"conditions", "uid"'
plant 'the grace period can grow' grace quiet eviction/rules/decide.c \
    ' && seconds < pod->grace_seconds' ''
plant 'Retry-After is ignored' retry-after chaos eviction/removal.c \
    '++removal->failures, event->retry_after' '++removal->failures, 0'
plant 'a failed request is not retried' forgotten chaos eviction/removal.c \
    'now + backoff(' 'NEVER | backoff('
plant 'an accepted Eviction is believed' forgotten chaos eviction/removal.c \
    'now + TERMINATING_WITHIN' 'NEVER'
plant 'a pod that is restored stays terminating' late restore eviction/engine/cache.c \
    'cached->deleted || cached->pod->terminating;' \
    'cached->deleted || cached->pod->terminating ||
    (cached->due && cached->due->removal.state == REMOVAL_TERMINATING);'
plant 'the engine never sleeps' rest quiet eviction/removal.c \
    'effects.wake_at = unblock_at(removal, event->owner_evicted_at, now);' \
    'effects.wake_at = now;'
plant 'a taint lasts less than no time' report quiet eviction/engine/nodes.c \
    'now - clock->outage_start' 'clock->outage_start - now'

# Force

plant "the owner's progress is ignored" force siblings eviction/engine/removals.c \
    'workload->evicted_at = MAX(workload->evicted_at, at);' ''
plant 'progress counts for one ReplicaSet' force siblings eviction/engine/cache.c \
    'pod->workload == WORKLOAD_DEPLOYMENT' 'false'
plant 'a refusal counts for the next taint' force blocked eviction/force.c \
    'wait->refused_at = MIN(wait->refused_at, old->refused_at);' \
    'wait->refused_at = MIN(wait->refused_at, old->refused_at);
    else if (waits->count) wait->refused_at = waits->items[0].refused_at;'
plant 'a pause counts toward forceAfter' force blocked eviction/removal.c \
    'force_waits_free(&removal->waits);' \
    'if (removal->state != REMOVAL_SUSPENDED) force_waits_free(&removal->waits);'
plant 'throttling leads to force' force chaos eviction/force.c \
    'outcome != OUTCOME_THROTTLED;' 'true;'
plant 'a restart begins forceAfter anew' force-late blocked eviction/engine/handover.c \
    'wait->refused_at = MAX(began, wait->due_at);' ''
plant 'a vanished namespace means that the pod is gone' force-late quiet k8s/calls.c \
    '"namespaces") ? OUTCOME_NAMESPACE_TERMINATING' '"namespaces") ? OUTCOME_GONE'
plant 'no Eviction follows a failed DELETE' condition lasting eviction/removal.c \
    'request == ACTION_DELETE ? LONG_AGO : ' ''
plant 'a throttled patch counts as done' condition chaos eviction/removal.c \
    'history->patches_left - 1' '0'
plant 'an unsent patch counts as done' condition chaos eviction/removal.c \
    'if (outcome == OUTCOME_UNSENT ||' \
    'if ((outcome == OUTCOME_UNSENT && request != ACTION_SET_DISRUPTION) ||'

# Order, turns and limits

plant 'priority is ignored' order limits eviction/rules/order.c \
    '(a.priority > b.priority) - (a.priority < b.priority)' '0'
plant 'failed nodes do not go first' order limits eviction/rules/order.c \
    'if (a.failed_node != b.failed_node)' 'if (false)'
plant 'the last pods pass a dead node at the limit' order limits eviction/pacing/pacer.c \
    'if (yields_to_failed_node(pacer, entry))' 'if (false)'
plant 'retries are too far apart' retry blocked eviction/pacing/turns.c \
    'turns->rounds, LONGEST_ROUND' 'turns->rounds, 2 * LONGEST_ROUND'
plant 'an unreadable node keeps the turn' retry siblings eviction/engine/removals.c \
    '= keeps_turn_until(cached, now);' '= NEVER;'
plant 'a flapping taint takes every slot' late flapping eviction/pacing/pacer.c \
    '? pod.last_slot_at : LONG_AGO' '? LONG_AGO : LONG_AGO'
plant 'throttling shrinks nothing' late crowd eviction/pacing/concurrency.c \
    'MAX(in_flight, 1U)' '0'
plant 'a webhook holds up other namespaces' late crowd eviction/pacing/pacer.c \
    'window && window_is_full' 'window && kind == WINDOW_OWNER && window_is_full'
plant 'held DELETEs hold up other namespaces' late crowd eviction/pacing/pacer.c \
    'if (pod->at_hard_end)' 'if (pod->at_hard_end || pod->forcing)'
plant 'the rate has a burst' per-second limits eviction/pacing/pacer.c \
    '1 + evictions_per_second / 20' '2 + evictions_per_second / 20'
plant 'a slot lasts half a minute' per-minute limits eviction/pacing/node_limit.c \
    'at <= now - MINUTE' 'at <= now - MINUTE / 2'
plant 'a restart forgets the slots' per-minute limits eviction/engine/handover.c \
    'if (!is_counted(limit, slot))' 'if (false)'
plant 'a new drain key passes the limit' per-minute widening eviction/engine/nodes.c \
    'clock->draining &= evicts ||' 'clock->draining |= !evicts ||'

# The floor

plant 'the floor is one too low' floor stateful workload/floor.c \
    'MAX(wanted - allowed, 0)' 'MAX(wanted - allowed - 1, 0)'
plant 'the floor is one too high' late stateful workload/floor.c \
    'MAX(wanted - allowed, 0)' 'MAX(wanted - allowed + 1, 0)'
plant 'auto takes the last pod' floor draining workload/floor.c \
    'wanted == 1 && !may_overlap ? 1 : wanted - 1' 'wanted'
plant 'a drain has no floor' floor stateful eviction/rules/policy.c \
    'if (!named->max_unavailable_is_set)' 'if (false)'
plant 'minReadySeconds is ignored' floor stateful workload/member.c \
    'owner ? owner->min_ready : 0' '0'
plant 'a pod whose Eviction is in flight counts' floor stateful workload/counts.c \
    'member->request == REQUEST_REMOVING || ' ''
plant 'a pod whose Eviction was accepted counts' floor stateful workload/counts.c \
    'member->request == REQUEST_REMOVED || (' '('
plant 'a failed read is a reason to evict' floor stateful workload/step.c \
    'if (!is_known(s))
        return keep_for(s, AWAITS_READ);' \
    'if (!is_known(s)) return make_step(s, POD_RELEASE, AWAITS_READ, NULL);'
plant 'the floor ends with replaceFirst' floor draining workload/standing.c \
    's->has_floor && !s->on_dead_node ? keep_for_floor' 'false ? keep_for_floor'
plant 'the floor rests on a list of any age' floor stateful workload/standing.c \
    's->has_floor ? NEEDS_PODS | NEEDS_OWNER : 0' '0'
plant 'a replacement is believed without a list' floor draining workload/standing.c \
    'release_after(s, NEEDS_PODS, margin' 'release_after(s, 0, margin'
plant 'a review rests on a list of any age' floor callers eviction/engine/admission.c \
    'released && may_send_now(engine, cached, now)' 'released'
plant 'the floor outlasts the hard end' hard-end hard-end workload/step.c \
    'if (s->pod->at_hard_end)' 'if (false)'

# Nodes that blink

plant 'a blink is believed at once' blink draining eviction/rules/decide.c \
    'if (began_at > due_at)' 'if (false)'
plant 'a blink is believed after half a minute' blink draining eviction/rules/decide.c \
    'began_at + UNREADY_BLIP' 'began_at + UNREADY_BLIP / 2'
plant 'a blink lets a held Eviction through' blink callers eviction/rules/decide.c \
    'if (began_at > due_at)' 'if (false)'
plant "a blink ends with the node's return" blink draining workload/standing.c \
    'returned_at != NEVER && member->ready_at <= returned_at' 'false'
plant 'a failure is believed in the wait after an outage' blink draining eviction/rules/decide.c \
    'after_outage(input, began_at + UNREADY_BLIP)' 'began_at + UNREADY_BLIP'
plant 'a blink never ends' late draining eviction/rules/decide.c \
    'began_at + UNREADY_BLIP' 'began_at + HOUR'

# Quotas

plant 'no ReplicaSet is woken from its back-off' quota failover eviction/engine/refresh.c \
    '!is_set(followed->owner->failure)' 'true'
plant 'a ReplicaSet is woken too seldom' quota failover eviction/engine/refresh.c \
    'ok ? WAKE_EVERY :' 'ok ? 4 * WAKE_EVERY :'

# Replacing first

plant 'replaceFirst is ignored' replace-first replacing workload/standing.c \
    '? candidate->replace_first : 0' '? 0 : 0'
plant 'a replacement need not be available' replace-first replacing workload/step.c \
    'if (is_replaced(s))' 'if (is_replaced(s) || new_pods->starting)'
pin=30501 plant 'a replacement with a deadline counts' replace-first failover workload/counts.c \
    '(member->detached || !member->landed_on_tainted_node)' 'true'
plant 'replaceFirst is cut in half' replace-first replacing workload/standing.c \
    '>= time_add(s->waiting_since, s->patience)' '>= time_add(s->waiting_since, s->patience / 2)'
plant 'replaceFirst never ends' late replacing workload/standing.c \
    'step.until = time_add(s->waiting_since, s->patience);' ''
plant 'an available replacement goes unnoticed' late replacing workload/step.c \
    'if (is_replaced(s))' 'if (false)'
plant 'a pod does not stay for a replacement that starts' replace-first draining workload/step.c \
    ' || reason == AWAITS_START' '' \
    'if (new_pods->unscheduled || new_pods->missing)' 'if (true)'
plant 'a pod waits for a replacement that it keeps out' late draining workload/step.c \
    'if (new_pods->kept_out)' 'if (false)'
plant 'a blip ends the wait' replace-first replacing workload/standing.c \
    'member->ready_at + UNREADY_BLIP' 'LONG_AGO'
plant 'maxSurge has room for one more' surge replacing workload/standing.c \
    '< s->scene->workload->owner->max_surge' '<= s->scene->workload->owner->max_surge'
plant 'a pod is detached from a surplus' surplus replacing workload/step.c \
    'if (workload->has_surplus)' 'if (false)'
plant 'an exclusive claim is shared' overlap replacing workload/floor.c \
    ': exclusive_claim' ': false'
plant 'a detachment needs no confirmation' confirm replacing eviction/engine/dispatch.c \
    'confirmed = is_confirmed(' \
    'confirmed = cached->due->removal.goal == ACTION_DETACH || is_confirmed('
plant 'a detachment takes no token' per-second replacing eviction/engine/dispatch.c \
    'pacer_take_token(' 'if (cached->due->removal.goal != ACTION_DETACH) pacer_take_token('
plant 'a detachment passes the node limit' per-minute replacing eviction/engine/dispatch.c \
    '.node_limited = ' '.node_limited = next != ACTION_DETACH && '

# Giving back

plant 'a pod that is not due stays detached' give-back replacing workload/step.c \
    '|= !(pod->due || pod->early) ||' '|='
plant 'a pod goes back on a node that is down' free failover workload/give_back.c \
    'if (member->node_down)' 'if (false)'
plant 'an unready pod goes back' free failover workload/give_back.c \
    '!member->ready || ' ''
plant 'a pod goes back to a ReplicaSet that has enough' free replacing eviction/engine/members.c \
    'set->ready += belongs && is_ready_for_set(member);' ''
plant 'a Ready condition from before a failure is trusted' free failover workload/give_back.c \
    'input->node_failure.began_at, 1100' 'LONG_AGO, 1100'
plant 'a pod goes back on an old count' free replacing eviction/engine/undo.c \
    'NEEDS_PODS | NEEDS_OWNER | NEEDS_SETS' '0'
pin=21423 plant 'a pod that is refused its way back stays' give-back failover \
    eviction/engine/undo.c 'is_to_be_evicted(engine, undoing) ?' 'false ?'
plant 'a pod that is refused its way back goes unreplaced' early replacing eviction/engine/undo.c \
    'undoing->redundant &&' ''
plant 'a scale-down goes unnoticed' outlives callers workload/standing.c \
    'owner->replicas < MAX(s->pod->replicas, 1)' 'false'
pin=40915 plant "a pod goes back beside a sibling's Eviction" give-back failover workload/step.c \
    'scene->workload->has_removal_in_doubt' 'false'
plant 'a new leader looks for no detached pods' detached replacing eviction/engine/search.c \
    'engine->sink.leading ? now : NEVER' 'NEVER'
plant 'a patch that gives back names no version' record replacing k8s/calls.c \
    '"{so}", "resourceVersion"' '"{so}", "version"'

# Failover

plant 'replaceAfter is cut in half' early failover eviction/rules/decide.c \
    'time_add(start, after)' 'time_add(start, after / 2)'
plant 'replaceAfter evicts' early failover eviction/engine/reconcile.c \
    'event.kind = ON_DUE;
        event.goal = goal;' 'event.kind = ON_DUE;'
plant 'a failed node counts against maxSurge' failover failover workload/standing.c \
    'return s->member->node_down ||' 'return !s->member->node_down &&'
plant 'the failure of every node is believed' failover failover eviction/rules/decide.c \
    'outage && input->all_failed_until != LONG_AGO' 'false'
plant 'replaceAfter detaches from a surplus' surplus failover workload/step.c \
    'replicas && !workload->has_surplus' 'replicas'
plant 'early: replaceAfter waits for the NoExecute taint' failover early-failure \
    eviction/rules/decide.c 'add_early_failures(&decision, input);' ''
plant 'early: the NoSchedule taint starts a deadline' early early-failure eviction/rules/decide.c \
    '.wait = NEVER,
        .deadline = NEVER,' '.wait = NEVER, .deadline = under_taint.deadline,'
plant 'early: a pod that would stay is replaced' early early-failure eviction/rules/decide.c \
    'after == NEVER || under_taint->deadline == NEVER ||' 'after == NEVER ||'
plant 'early: replaceAfter is not waited for' early early-failure eviction/rules/decide.c \
    '.replace_at = under_taint.replace_at};' \
    '.replace_at = under_taint.replace_at == NEVER ? NEVER : clock->start};'
plant 'replaceAfter doubles a single writer' overlap failover workload/step.c \
    '!step.obstacle && ' ''

# Evictions by others

plant 'a pod that was let through still counts' floor callers eviction/engine/writes.c \
    'keep_record(engine, add_record(engine, cached, ACTION_EVICT, now), false);' ''
plant 'two reviews share one step' floor callers eviction/engine/writes.c \
    'cached->workload->removals_sent++;' '' \
    'engine->ledger_revision++;
    mark_changed(engine, cached, now);' ''
plant 'a held Eviction has no end' held callers eviction/engine/admission.c \
    'now >= hold_ends_at(held)' 'false'
plant "a held Eviction outlasts its node's mark" give-back callers eviction/engine/webhook.c \
    '!node_is_marked_for(node->node, pod)' 'false'
plant 'a held Eviction is never abandoned' give-back callers eviction/engine/webhook.c \
    ': held && now >= held->abandoned_at' ': false' \
    'cached->held ? cached->held->abandoned_at : NEVER' 'NEVER'

plant 'hold: a spot node can wait' held long-hold eviction/rules/tools.c ' || is_spot(node)' ''
plant 'hold: any capacity type is spot' floor callers eviction/rules/tools.c \
    'strcasecmp(value, labels[i].value) == 0' 'true'
plant 'hold: cluster-autoscaler can wait' held long-hold eviction/rules/tools.c \
    'return has_taint(node, AUTOSCALER_TAINT) || ' 'return '
plant 'hold: each pod of a spot node has its own time' held long-hold \
    eviction/engine/holds.c 'limits->shared ? held' 'false ? held'
pin=52775 plant "hold: a new drain has the last one's time" floor services-callers \
    eviction/engine/webhook.c 'if (node_is_marked_for(held->node->node, held->cached->pod))' ''
pin=16358 plant 'hold: a slow replacement passes for a standby' floor long-hold \
    workload/standing.c '(pod->for_caller ? pod->due_at : scene->now)' 'scene->now'
plant 'hold: all waiting is in vain' floor callers eviction/engine/holds.c \
    'time_add(held->in_vain_since, TROUBLE_PASSES_WITHIN)' 'LONG_AGO'
plant 'hold: a replacement on the marked node is awaited' held long-hold \
    eviction/engine/holds.c 'awaited->landed_on_tainted_node || ' ''
plant "hold: a sibling's move does not start it again" floor long-hold eviction/engine/holds.c \
    'held->limits.flat ? held->since' 'true ? held->since'
plant 'hold: it lasts twice as long' held long-hold eviction/engine/holds.c \
    'time_add(since, limits->longest)' 'time_add(since, limits->longest * (2 - limits->flat))'
plant 'hold: a slow caller is forgotten' held long-hold eviction/engine/holds.c \
    'node->left_hold_count < REMEMBERED_PER_NODE' 'false'

# The autoscalers' annotations

plant 'annotation: a detachment sets none' annotation callers eviction/engine/dispatch.c \
    'kind == ACTION_DETACH ? annotation_for' 'false ? annotation_for'
plant "annotation: cluster-autoscaler gets Karpenter's" annotation callers eviction/rules/tools.c \
    '? DAEMON_SET_POD_ANNOTATION' '? DO_NOT_DISRUPT_ANNOTATION'
plant "annotation: a team's value is overwritten" annotation callers eviction/engine/webhook.c \
    '!teams && ' ''
plant 'annotation: it stays when nobody asks' annotation callers eviction/engine/undo.c \
    'pod->annotated != NULL' 'false'
plant 'annotation: it goes though the tool asks' annotation callers eviction/engine/admission.c \
    'held->asked_at = now;' ''
plant 'annotation: a pod goes back with it' annotation callers k8s/calls.c \
    'with_annotation(json_object_get(metadata, "annotations"), pod, NULL);' ''

# Leaving the Services

plant 'unready: a pod goes while it is in its Services' routes services workload/unready.c \
    'if (is_to_be_unready(s, &release)) {' 'if (false) {'
plant 'unready: the wait is half as long' routes services workload/unready.c \
    'time_add(pod->unready_at, pod->unready_for)' 'time_add(pod->unready_at, pod->unready_for / 2)'
plant 'unready: the wait counts from the dry run' routes services workload/unready.c \
    's->member->set_unready && !was_unready(pod)' \
    's->member->set_unready && pod->step.waits.unready_until == NEVER'
plant 'unready: the routes do not settle anew' routes services workload/unready.c \
    'MAX(until, settled_at)' 'until'
plant 'unready: the routes settle for as long as the wait' unready-late services workload/unready.c \
    'MIN(pod->unready_for, ROUTES_SETTLE_WITHIN)' 'pod->unready_for'
plant 'unready: the wait has no end' endless services workload/unready.c \
    'ends_at = time_add(until, UNREADY_OVERTIME)' 'ends_at = time_add(until, 3 * UNREADY_OVERTIME)'
plant 'unready: the last available pod is set unready' last-pod services workload/unready.c \
    'pod->has_service && s->others &&' 'pod->unready_for &&' \
    'MIN(release.margin, s->others - 1)' 'release.margin'
plant 'unready: a pod spends what its budget has given away' budget shared-budget \
    workload/unready.c \
    'if (member->set_unready)
        return release;' 'return release;'
plant 'unready: the Eviction names no version' routes services eviction/engine/dispatch.c \
    '.at_version = cached->pod->set_unready &&' '.at_version = false &&'
plant 'unready: an unready pod counts for the floor' floor services workload/counts.c \
    '(member->set_unready && !member->node_down)' 'false'
plant 'unready: there is no dry run' dry-run services eviction/engine/unready.c \
    'now < due->dry_run_holds_until ? ACTION_SET_UNREADY : ACTION_DRY_RUN' 'ACTION_SET_UNREADY'
plant "unready: the budget's status is trusted" budget services eviction/engine/unready.c \
    'budget->pods_known && healthy < budget->budget->desired' 'false'
plant 'unready: an Eviction follows the first refused dry run' routes services \
    eviction/engine/unready.c 'now >= turns->dry_since + DRY_RUNS_REFUSED_FOR' 'true'
plant 'unready: a needed pod is set unready to go back' last-pod services \
    workload/unready.c '!step.redundant || pod->due' 'pod->due'
plant 'unready: a pod flaps under a webhook' flap services eviction/engine/unready.c \
    'outcome != OUTCOME_BUDGET && due->waits.unready_until != NEVER' 'false'
plant 'unready: any Service will do' needless services eviction/engine/unready.c \
    'return selected;' 'return true;'
plant 'unready: no budget covers a pod' budget services eviction/engine/namespaces.c \
    'budget->selects &&' 'false &&'
plant 'unready: the patch sets a pod Ready' never-ready services k8s/calls.c \
    '"False", "reason", UNREADY_REASON' '"True", "reason", UNREADY_REASON'

# Waves

plant 'a terminating pod holds up no wave' wave waves eviction/rules/waves.c \
    'return time_add(other->clock.left_at + STUCK_AFTER_GRACE,' 'return time_add(LONG_AGO,'
plant 'a wave waits half its forceAfter' wave waves eviction/rules/waves.c \
    'own.effective.value[SETTING_FORCE_AFTER]' 'own.effective.value[SETTING_FORCE_AFTER] / 2'
plant "a DaemonSet's pod drains with the rest" wave quiet eviction/rules/policy.c \
    'effective.wave = DAEMON_SET_DRAIN_WAVE;' ';'
plant 'a wave waits past its forceAfter' late waves eviction/rules/waves.c \
    'own.effective.value[SETTING_FORCE_AFTER]' 'NEVER'

# The hard end

plant 'the hard end comes early' early hard-end eviction/rules/decide.c \
    'time_add(grace, HARD_END_LEAD)' 'time_add(grace, 2 * HARD_END_LEAD)'
plant 'the hard end leaves no grace period' hard-end hard-end eviction/rules/decide.c \
    'time_add(grace, HARD_END_LEAD)' 'HARD_END_LEAD'
plant 'the limits outrank the hard end' hard-end hard-end eviction/rules/decide.c \
    'decision.exempt |= decision.at_hard_end;' ''
plant 'a webhook outlasts the hard end' hard-end hard-end eviction/removal.c \
    'sent->sent_at + HARD_END_PATIENCE' 'NEVER'

# Outages, the ledger and the Lease

plant 'nothing waits after an outage' outage outage eviction/rules/decide.c \
    'if (input->regained_at != LONG_AGO)' 'if (false)'
plant 'nothing waits after a late takeover' outage outage eviction/rules/decide.c \
    'at < input->took_over_at - OUTAGE_NOTICED' 'false'
plant 'a restart ends the wait after an outage' outage outage eviction/engine/handover.c \
    'past_time(saved->regained_at, now)' 'LONG_AGO'
plant 'a restart begins the wait after a takeover anew' late outage eviction/engine/handover.c \
    'saved_took_over_at(saved, now)' 'LONG_AGO'
plant 'a full etcd is no outage' outage outage k8s/health.c \
    'stores && is_refused_by_etcd(reply)' 'false'
plant 'the ledger is read only once' ledger-read handover controller/ledger.c \
    'now < consult_until' 'false'
plant 'a lost ledger goes unnoticed' ledger-repair handover controller/ledger.c \
    'check_contents(ledger, record, visit.contents.damaged);' ''
plant "the ledger's watch misses a deletion" ledger-repair handover k8s/version_watch.c \
    'event->type == EVENT_DELETED ? 0' 'event->type == EVENT_DELETED ? source->seen'
plant 'a newer ledger is overwritten' ledger-newer chaos controller/ledger.c \
    '!ledger_decode(&visit.contents, record)' '!ledger_decode(&visit.contents, record) && false'
plant 'the Lease never runs out' takeover handover k8s/lease.c \
    'now >= expires_at(lease)' 'expires_at(lease) == LONG_AGO'

echo "mutants: $((planted - missed)) of $planted caught"
((planted > 0 && missed == 0))
