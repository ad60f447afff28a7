"""Runs evictd plan and evictd explain."""
import json

from support import run


def ask(scene, *words, **options):
    return run(*words, env={"KUBECONFIG": scene.cluster.kubeconfig}, **options)


def by_name(output):
    return {item["name"]: item for item in json.loads(output)["items"]}


def plan(scene, *words):
    return by_name(ask(scene, "plan", "-o", "json", *words).stdout)


def pick(item, *keys):
    return tuple(item[key] for key in keys)
