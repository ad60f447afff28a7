items:
- {kind: Node, metadata: {name: a}}
- kind: PodDisruptionBudget
  metadata: {name: web, namespace: shop}
  spec: {selector: {matchLabels: {app: web}}}
  status: {disruptionsAllowed: 1}
- {kind: Pod, metadata: {name: p}, spec: {nodeName: a}}
