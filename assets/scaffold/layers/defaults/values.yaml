replicas: 1
logLevel: INFO
