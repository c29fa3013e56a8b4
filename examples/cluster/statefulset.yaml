# Three nodes under Kubernetes. docs/cluster.md says how to make the Secret that they read.

# What clients connect to.
apiVersion: v1
kind: Service
metadata:
  name: wqd
spec:
  selector: {app: wqd}
  ports:
    - {name: amqp, port: 5672}
    - {name: management, port: 15672}
---
# The nodes' own names. They must find each other before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: wqd-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: wqd}
  ports:
    - {name: cluster, port: 25672}
    - {name: etcd, port: 25673}
    - {name: metrics, port: 15692}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: wqd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: wqd}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: wqd
spec:
  replicas: 3
  serviceName: wqd-nodes
  podManagementPolicy: Parallel # A new cluster waits for all three.
  selector:
    matchLabels: {app: wqd}
  template:
    metadata:
      labels: {app: wqd}
    spec:
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: wqd}
      containers:
        - name: wqd
          image: wqd # Name the registry that you pushed it to.
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: WQD_NODE
              value: $(POD_NAME).wqd-nodes
            - name: WQD_CLUSTER
              value: wqd-0.wqd-nodes,wqd-1.wqd-nodes,wqd-2.wqd-nodes
            - name: WQD_CLUSTER_SECRET_FILE
              value: /run/secrets/wqd/cluster-secret
            - name: WQD_DEFAULT_USER
              value: admin
            - name: WQD_DEFAULT_PASSWORD
              valueFrom:
                secretKeyRef: {name: wqd, key: password}
          # Ready means in sync, so an update waits for each node before it stops the next.
          readinessProbe:
            exec:
              command:
                - sh
                - -c
                - wget -qY off -O - http://127.0.0.1:15692/metrics | grep -qx 'wqd_cluster_in_sync 1'
            periodSeconds: 2
            timeoutSeconds: 5
          # A node without a leader is alive: restarting it would not help.
          livenessProbe:
            httpGet: {path: /metrics, port: 15692}
            timeoutSeconds: 5
            failureThreshold: 12
          volumeMounts:
            - {name: data, mountPath: /var/lib/rabbitmq}
            - {name: secret, mountPath: /run/secrets/wqd, readOnly: true}
      volumes:
        - name: secret
          secret:
            secretName: wqd
            items: [{key: cluster-secret, path: cluster-secret}]
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
