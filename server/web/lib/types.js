// The parts of the API's objects that the page reads.

/**
 * @typedef {{sample: number, timestamp: number}} Sample
 * @typedef {{rate?: number, samples?: Sample[]}} Details
 * @typedef {Record<string, number> & Record<`${string}_details`, Details>} Stats
 * @typedef {Record<string, unknown>} Table
 *
 * @typedef {object} Place A queue or an exchange.
 * @property {string} vhost
 * @property {string} name
 * @property {boolean} [isExchange]
 *
 * @typedef {object} Depths
 * @property {number} messages_ready
 * @property {number} messages_unacknowledged
 * @property {number} messages_delayed
 * @property {number} messages_parked
 *
 * @typedef {{configure: boolean, write: boolean, read: boolean}} Access
 *
 * @typedef {object} NodeStatus
 * @property {number} uptime_ms
 * @property {string} data_dir
 * @property {string[]} alarms
 * @property {number} memory_used
 * @property {number} memory_limit
 * @property {number} disk_file_bytes
 * @property {number} disk_live_bytes
 * @property {number} disk_free_bytes
 * @property {number} commits
 * @property {number} commit_mean_us
 * @property {number} damaged_messages
 *
 * @typedef {object} Overview
 * @property {string} product_version
 * @property {string} cluster_name
 * @property {Depths} queue_totals
 * @property {Record<string, number>} object_totals
 * @property {Stats} [message_stats]
 * @property {NodeStatus} [status] Only for the monitoring tag.
 *
 * @typedef {object} QueueDetails
 * @property {boolean} durable
 * @property {boolean} exclusive
 * @property {boolean} auto_delete
 * @property {boolean} paused
 * @property {string} type
 * @property {number} consumers
 * @property {number} message_bytes_total
 * @property {number | null} oldest_age_ms
 * @property {number | null} oldest_unacked_age_ms
 * @property {number} [messages_finished]
 * @property {number} [groups]
 * @property {Record<string, number>} dropped_by_reason
 * @property {string | null} [policy]
 * @property {string | null} [operator_policy]
 * @property {Table} arguments
 * @property {Table} [effective_policy_definition]
 * @property {Stats} [message_stats]
 * @property {string} as_of
 *
 * @typedef {Place & Depths & QueueDetails} Queue
 *
 * @typedef {object} Exchange
 * @property {string} vhost
 * @property {string} name
 * @property {string} type
 * @property {boolean} durable
 * @property {boolean} auto_delete
 * @property {boolean} internal
 * @property {Table} arguments
 * @property {string} [policy]
 * @property {number} messages_delayed
 * @property {Stats} [message_stats]
 *
 * @typedef {object} Binding
 * @property {string} vhost
 * @property {string} source
 * @property {string} destination
 * @property {"queue" | "exchange"} destination_type
 * @property {string} routing_key
 * @property {Table} arguments
 * @property {string} properties_key
 *
 * @typedef {object} Message
 * @property {string} id
 * @property {"ready" | "unacked" | "delayed" | "parked" | "finished"} state
 * @property {string | null} reason
 * @property {number} enqueued_at
 * @property {number | null} due_at
 * @property {boolean} redelivered
 * @property {number} delivery_count
 * @property {{consumer_tag: string, peer: string, user: string, since: number} | null} holder
 * @property {string} exchange
 * @property {string} routing_key
 * @property {{headers?: Table}} properties
 * @property {string} payload
 * @property {"string" | "base64"} payload_encoding
 * @property {number} payload_bytes
 * @property {boolean} truncated
 * @property {string} [group]
 * @property {number} [finished_at]
 * @property {string} [outcome]
 * @property {string[]} [went_to]
 * @property {string} [vhost] This and one of the next two, in a search of all queues.
 * @property {string} [queue]
 * @property {string} [delaying_exchange]
 *
 * @typedef {object} Connection
 * @property {string} name
 * @property {string} user
 * @property {string} vhost
 * @property {string} state
 * @property {number} channels
 * @property {boolean} ssl
 * @property {string | null} ssl_protocol
 * @property {string} auth_mechanism
 * @property {number} timeout
 * @property {number} connected_at
 * @property {string} [user_provided_name]
 * @property {Table} [client_properties]
 * @property {Details} [recv_oct_details]
 * @property {Details} [send_oct_details]
 *
 * @typedef {object} Channel
 * @property {string} name
 * @property {number} number
 * @property {string} user
 * @property {string} vhost
 * @property {{name: string}} connection_details
 * @property {string} [user_provided_name]
 * @property {boolean} confirm
 * @property {boolean} transactional
 * @property {number} prefetch_count
 * @property {number} consumer_count
 * @property {number} messages_unacknowledged
 * @property {number} messages_unconfirmed
 * @property {Stats} [message_stats]
 *
 * @typedef {object} Consumer
 * @property {string} consumer_tag
 * @property {Place} queue
 * @property {{name: string, connection_name: string, user: string}} channel_details
 * @property {string} [user_provided_name]
 * @property {boolean} ack_required
 * @property {boolean} active
 * @property {number} prefetch_count
 * @property {number} messages_unacknowledged
 *
 * @typedef {{vhost: string, name: string, pattern: string, "apply-to": string, priority: number,
 *   definition: Table}} Policy
 * @typedef {{name: string, tags: string[], password_hash: string}} User
 * @typedef {Depths & {name: string, description: string, tags: string[],
 *   default_queue_type: string, protected_from_deletion?: boolean, message_stats?: Stats}} Vhost
 * @typedef {{user: string, vhost: string, configure: string, write: string, read: string}}
 *   Permission
 * @typedef {{user: string, vhost: string, exchange: string, write: string, read: string}}
 *   TopicPermission
 */

/**
 * @template Item
 * @typedef {{items: Item[], page_count: number, filtered_count: number}} Page
 */

export {};
