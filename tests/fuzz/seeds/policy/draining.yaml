drainTaints: [unschedulable]
defaults: {replaceFirst: 2m, wave: 1, lead: 1m, maxUnavailable: 25%}
rules:
  - match: {ownerKinds: [Job], podAnnotations: {karpenter.sh/do-not-disrupt: "true"}}
    emptyWithin: 110s
  - match: {ownerKinds: [Job], podAnnotations: {karpenter.sh/do-not-disrupt: true}, taints: [node.kubernetes.io/unreachable]}
    gracePeriod: 1m
    maxToleration: 1m
    wave: -1
