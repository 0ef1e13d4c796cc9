apiVersion: 1
providers:
  - name: offbeat
    type: file
    folder: offbeat
    updateIntervalSeconds: 30
    options:
      path: /etc/dashboards
