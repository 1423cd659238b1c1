apiVersion: v2
name: base
description: The secrets, API and deriver of each tenant in one batch-N-values.yaml
version: 1.0.0
