"""What evictd says when it overrides a refusal, or when an operator undoes its work."""
import threading
import time

from cluster import objects
from cluster.objects import UNREACHABLE, taint, toleration
from draining import MARKS, add_budget, add_spare, deploy, eventually, kill_node
from servers import denying_webhook, guard_evictions

pytestmark = MARKS


def always_denying(case):
    denying = threading.Event()
    denying.set()
    return denying_webhook(case.cluster, denying)


def assert_overridden(case, pod, refuser):
    assert case.removal(pod).verb == "delete"
    line = case.wait_log("forced", pod)
    assert line["level"] == "warn" and refuser in line["overrode"], line
    event = case.wait_event(pod, "TaintManagerEviction")
    assert event["type"] == "Warning" and refuser in event["message"], event


def overrides(case, rule):
    return {state: case.evictd.metric("evictd_overrides_total", rule=rule, node_state=state)
            for state in ("healthy", "failed")}


def test_a_budget_on_a_healthy_node(case):
    [pod] = deploy(case, "web")
    add_budget(case, "keep-one-web", labels={"app": "web"})
    # The alert needs a series that starts at 0.
    assert overrides(case, "budget") == {"healthy": 0, "failed": 0}
    case.taint(taint("budget"))
    assert_overridden(case, pod, "keep-one-web")
    assert overrides(case, "budget") == {"healthy": 1, "failed": 0}


def test_a_webhook_on_a_healthy_node(case):
    [pod] = deploy(case, "web")
    with always_denying(case) as port:
        guard_evictions(case, port, pod)
        case.taint(taint("webhook"))
        assert_overridden(case, pod, "guard.example.com")
    assert overrides(case, "webhook") == {"healthy": 1, "failed": 0}


def test_a_budget_on_a_failed_node(case):
    [pod] = deploy(case, "dead", tolerations=[toleration(UNREACHABLE, 3)])
    case.create(objects.budget(case.namespace, "keep-one-dead", "dead"))
    add_spare(case)
    kill_node(case)
    assert_overridden(case, pod, "keep-one-dead")
    assert overrides(case, "dead") == {"healthy": 0, "failed": 1}
    assert case.logs("detached", pod) == []


def test_an_operator_that_restarts_its_pod_on_the_same_node_is_damped(case):
    def start_pod():
        before = time.time()
        pod = case.pod("kafka-0", owned_by=objects.owner("StrimziPodSet", "kafka"))
        return before, pod["metadata"]["uid"]

    def first_attempt(uid):
        return eventually(lambda: [request for request in case.attempts() if request.body
                                   ["deleteOptions"]["preconditions"]["uid"] == uid], "a try")[0]

    _, uid = start_pod()
    waits, loops = [], []
    with always_denying(case) as port:
        guard_evictions(case, port, "kafka-0")
        case.taint(taint("operator"))
        assert not first_attempt(uid).ok
        for _ in range(5):
            case.api.delete("Pod", case.namespace, "kafka-0")
            created, uid = start_pod()
            waits.append(first_attempt(uid).time - created)
            loops.append(len(case.logs("loop", "kafka-0")))
    assert max(waits[:3]) < 5 <= waits[3] < 10 <= waits[4] < 20, waits
    assert loops == [0, 0, 0, 1, 2] and case.removals() == []
    line = case.logs("loop", "kafka-0")[0]
    assert (line["level"], line["owner"], line["rule"]) == ("warn", "StrimziPodSet/kafka", "kafka")
    assert case.wait_event("kafka-0", "EvictionLoop")["type"] == "Warning"
