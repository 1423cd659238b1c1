apiVersion: v2
name: observability-agent
description: Grafana Alloy on each node, sending its Pods' logs and metrics to the central stores
version: 0.1.0
