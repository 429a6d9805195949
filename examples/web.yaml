# Two slips that keep every replica in ContainerCreating.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      securityContext:
        sysctls:
        - name: net.ipv4.tcp_rmem
          value: "4096,87380,6291456"
      containers:
      - name: nginx
        image: nginx:1.27
        resources:
          limits:
            memory: 128m
