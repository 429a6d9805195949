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
      - alert: CrishimNodeFault
        expr: sum by (instance, reason) (increase(crishim_verdicts_total{class="node"}[6m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Pods on {{ $labels.instance }} fail with {{ $labels.reason }}, which needs a change on the node
      - alert: CrishimWouldRefuseAWorkingPod
        expr: crishim_verdicts_total{action="mismatch"} > 0
        labels: {severity: warning}
        annotations:
          summary: In enforce mode, {{ $labels.reason }} would fail a pod that runs on {{ $labels.instance }}
      - alert: CrishimReloadFailed
        expr: increase(crishim_config_reloads_total{result="failure"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The configuration on {{ $labels.instance }} has an error, and crishim will not start again with it
      - alert: CrishimManyStandIns
        expr: crishim_stand_ins > 3000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: crishim on {{ $labels.instance }} nears its bound of 4,096 stand-ins; delete failed pods
