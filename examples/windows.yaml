# A Windows workload after a policy that was written for Linux has hardened it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: iis
spec:
  selector:
    matchLabels: {app: iis}
  template:
    metadata:
      labels: {app: iis}
    spec:
      nodeSelector:
        kubernetes.io/os: windows
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: iis
        image: mcr.microsoft.com/windows/servercore/iis:windowsservercore-ltsc2022
        securityContext:
          capabilities:
            drop: [ALL]
          # Windows has its own way to drop privileges.
          windowsOptions:
            runAsUserName: ContainerUser
