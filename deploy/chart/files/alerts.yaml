# Prometheus alert rules for crishim. They expect a scrape job named crishim.
groups:
  - name: crishim
    rules:
      - alert: CrishimDown
        expr: up{job="crishim"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: crishim on {{ $labels.instance }} does not answer, so no pod can start or stop there
      - alert: CrishimCannotReachContainerd
        expr: crishim_upstream_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: containerd on {{ $labels.instance }} does not answer; run crishim doctor there
      - alert: CrishimFailsOpen
        expr: increase(crishim_failed_open_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: crishim on {{ $labels.instance }} has trouble at step {{ $labels.step }}; see its log
      - alert: CrishimNodeBroken
        expr: crishim_node_broken == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No pod can start on {{ $labels.instance }}; crishim status there says why
      - alert: CrishimBypassed
        expr: crishim_kubelet_connected == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The kubelet on {{ $labels.instance }} does not go through crishim; run crishim doctor there
      - alert: CrishimWorkersHang
        expr: crishim_workers_abandoned > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A volume or disk on {{ $labels.instance }} does not answer, so some failures go unexplained
      - alert: CrishimWouldRefuseAWorkingPod
        expr: crishim_verdicts_total{action="mismatch"} > 0
        labels: {severity: warning}
        annotations:
          summary: In enforce mode, {{ $labels.reason }} would fail a pod that runs on {{ $labels.instance }}
      - alert: CrishimConfigurationInvalid
        expr: crishim_config_valid == 0
        labels: {severity: warning}
        annotations:
          summary: The configuration on {{ $labels.instance }} has an error; started with it, crishim only observes
      - alert: CrishimManyStandIns
        expr: crishim_stand_ins > 3000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: crishim on {{ $labels.instance }} nears its bound of 4,096 stand-ins; delete failed pods
