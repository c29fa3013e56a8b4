# Three nodes on one machine, to try failovers. docs/cluster.md says how to start them.

x-environment: &environment
  WQD_CLUSTER: wq1,wq2,wq3
  WQD_CLUSTER_SECRET_FILE: /run/secrets/cluster-secret

x-node: &node
  image: wqd
  restart: unless-stopped
  secrets: [cluster-secret]

services:
  wq1:
    <<: *node
    environment: {<<: *environment, WQD_NODE: wq1}
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: ["wq1:/var/lib/rabbitmq"]
  wq2:
    <<: *node
    environment: {<<: *environment, WQD_NODE: wq2}
    ports: ["127.0.0.1:5673:5672", "127.0.0.1:15673:15672"]
    volumes: ["wq2:/var/lib/rabbitmq"]
  wq3:
    <<: *node
    environment: {<<: *environment, WQD_NODE: wq3}
    ports: ["127.0.0.1:5674:5672", "127.0.0.1:15674:15672"]
    volumes: ["wq3:/var/lib/rabbitmq"]

secrets:
  cluster-secret:
    environment: CLUSTER_SECRET

volumes:
  wq1:
  wq2:
  wq3:
