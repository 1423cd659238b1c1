logLevel: DEBUG
