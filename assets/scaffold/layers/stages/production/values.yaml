logLevel: INFO
