# What the pods of faults.yaml refer to, or are in the way of.
apiVersion: v1
kind: Secret
metadata: {name: database}
stringData: {password: hunter2}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {log-level: debug}
---
apiVersion: v1
kind: Pod
metadata:
  name: healthy
  labels: {role: loner}
spec:
  terminationGracePeriodSeconds: 0
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {role: neighbour}}}
  volumes: [{name: data, persistentVolumeClaim: {claimName: single}}]
  containers:
  - name: app
    image: crishim.test/box:1
    volumeMounts: [{name: data, mountPath: /data}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: single}
spec:
  capacity: {storage: 1Mi}
  accessModes: [ReadWriteOncePod]
  storageClassName: ""
  hostPath: {path: /var/lib/single}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: single}
spec: {accessModes: [ReadWriteOncePod], storageClassName: "", volumeName: single, resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: far}
spec:
  capacity: {storage: 1Mi}
  accessModes: [ReadWriteOnce]
  storageClassName: ""
  hostPath: {path: /var/lib/far}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [far]}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: far}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeName: far, resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unbound}
spec: {accessModes: [ReadWriteOnce], storageClassName: fats, resources: {requests: {storage: 1Mi}}}
