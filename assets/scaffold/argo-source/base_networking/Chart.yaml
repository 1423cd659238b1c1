apiVersion: v2
name: base-networking
description: One cluster's way in, from the load balancer to each tenant's API
version: 0.1.0
