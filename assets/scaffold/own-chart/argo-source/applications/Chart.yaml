apiVersion: v2
name: applications
description: An Application for each tenant of one cluster, from its networking-values.yaml
version: 1.0.0
