apiVersion: 1
datasources:
  - name: offbeat
    uid: offbeat
    type: grafana-postgresql-datasource
    access: proxy
    isDefault: true
    url: db:5432
    user: offbeat_grafana
    jsonData:
      database: offbeat
      sslmode: disable
      postgresVersion: 1500
      timeInterval: 10s
      maxOpenConns: 10
    secureJsonData:
      # Without braces: Grafana expands the braced form twice, which corrupts a password that holds a dollar sign.
      password: $OFFBEAT_GRAFANA_PASSWORD
