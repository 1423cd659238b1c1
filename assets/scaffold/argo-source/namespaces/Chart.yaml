apiVersion: v2
name: namespaces
description: The Namespaces of one cluster's tenants, from its networking-values.yaml
version: 1.0.0
