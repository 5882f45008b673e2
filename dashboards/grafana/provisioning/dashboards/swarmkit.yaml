apiVersion: 1

providers:
  - name: swarmkit
    folder: swarmkit
    type: file
    options:
      path: /etc/grafana/dashboards
