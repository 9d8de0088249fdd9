apiVersion: 1

providers:
  - name: rondo
    folder: Rondo
    type: file
    options: {path: /etc/grafana/dashboards}
