dryRun: false
paused: no # a comment
maxEvictionsPerSecond: 0.5
maxNodesPerMinute: 3
drainTaints: [example.com/drain]
defaults: &common {gracePeriod: 10, maxToleration: 2m}
rules:
  - <<: *common
    name: spot
    match: {taints: [spot], namespaces: [shop], workloads: [Deployment], podLabels: {tier: web}, nodeLabels: {pool: a}}
    action: evict
    minToleration: 30s
    lead: "20s"
    terminationGracePeriod: 25s
    forceAfter: never
    maxHold: 1h
