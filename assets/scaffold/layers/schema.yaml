# Later layers win, and each tenant's row goes on top of them all. A missing folder counts as empty, unless it is required.
# Try it with: fleetrender layers render --schema schema.yaml --raw --variable stage=staging --variable group=paid
variables:
  - {name: stage, required: true}
  - {name: cluster, default: none}
  - {name: group, default: none}
layers:
  - id: defaults
    path: {directory: defaults, required: true}
    values: &values
      configMap: {name: values.yaml}
    templates: &templates
      configMap:
        name: entry.yaml
        values:
          merge: {strategy: ConfigMapsInLayerOrder}
  - id: stage
    path: {directory: stages/<< stage >>, required: true}
    values: *values
    templates: *templates
  - id: cluster
    path: {directory: stages/<< stage >>/<< cluster >>}
    values: *values
    templates: *templates
  - id: group
    path: {directory: groups/<< group >>}
    values: *values
    templates: *templates
