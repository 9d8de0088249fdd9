apiVersion: 1

datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData: {timeInterval: 15s}

  - name: Ledger
    uid: ledger
    type: grafana-postgresql-datasource
    access: proxy
    url: postgres:5432
    user: grafana
    secureJsonData: {password: $GRAFANA_LEDGER_PASSWORD}
    jsonData: {database: rondo, sslmode: disable, postgresVersion: 1500}

# Release 0.1.0 had this one, which could read form values.
deleteDatasources:
  - name: Kafka
