apiVersion: v2
name: evictd
description: Evicts pods from tainted nodes on time, through the Eviction API
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
keywords: [eviction, taints, tolerations, nodes]
