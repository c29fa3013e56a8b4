# Uses each module of community.rabbitmq that speaks HTTP.
- hosts: localhost
  gather_facts: false
  vars:
    login: &login
      login_host: 127.0.0.1
      login_port: "{{ port }}"
      login_user: guest
      login_password: guest
  tasks:
    - community.rabbitmq.rabbitmq_vhost:
        <<: *login
        name: shop
    - community.rabbitmq.rabbitmq_user:
        <<: *login
        user: billing
        password: secret
        tags: management
        permissions:
          - {vhost: shop, configure_priv: ^billing, write_priv: .*, read_priv: .*}
        topic_permissions:
          - {vhost: shop, exchange: events, write_priv: ^billing, read_priv: .*}
    - community.rabbitmq.rabbitmq_policy:
        <<: *login
        vhost: shop
        name: short
        pattern: ^jobs$
        apply_to: queues
        tags: {max-length: 10}
    - community.rabbitmq.rabbitmq_exchange:
        <<: *login
        vhost: shop
        name: events
        type: topic
    - community.rabbitmq.rabbitmq_queue:
        <<: *login
        vhost: shop
        name: jobs
        message_ttl: 60000
        arguments: {x-queue-type: quorum}
    - community.rabbitmq.rabbitmq_binding:
        <<: *login
        vhost: shop
        name: events
        destination: jobs
        destination_type: queue
        routing_key: billing.#
