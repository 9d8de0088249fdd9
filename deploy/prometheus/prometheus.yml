global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: rondo
    # In Compose, a service's name resolves to all of its replicas.
    dns_sd_configs:
      - names: [consumer, worker, admin]
        type: A
        port: 9464
        refresh_interval: 15s
