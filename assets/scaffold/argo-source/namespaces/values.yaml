# `tenants` has no default: a file that has lost the key must fail to render, and not delete every Namespace.
wave: 0
# Of the objects that tenants inherit from a hierarchy, unless one has a wave of its own.
policyWave: 1

# For every Namespace.
labels:
  pod-security.kubernetes.io/enforce: baseline
annotations: {}
