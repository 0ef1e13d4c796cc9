# Postgres, offbeat and Grafana. The secrets come from .env: see docs/deploy.md.
name: offbeat

services:
  db:
    image: postgres:17
    command:
      - postgres
      - --shared_buffers=256MB
      - --max_wal_size=4GB
      - --checkpoint_timeout=15min
      - --autovacuum_naptime=30s
      - --jit=off
    environment:
      POSTGRES_PASSWORD: &superuser-password ${POSTGRES_PASSWORD:?set it in .env, see docs/deploy.md}
      OFFBEAT_OWNER_PASSWORD: &owner-password ${OFFBEAT_OWNER_PASSWORD:?set it in .env, see docs/deploy.md}
    volumes:
      - db:/var/lib/postgresql/data
      - ./deploy/owner.sql:/docker-entrypoint-initdb.d/owner.sql:ro
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5470}:5432
    healthcheck:
      # Over TCP: while it runs owner.sql, the server already answers on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      start_period: 60s
    shm_size: 256mb
    stop_grace_period: 60s
    restart: unless-stopped

  offbeat:
    build: .
    command: [up]
    init: true
    environment:
      OFFBEAT_DATABASE_URL: postgresql://offbeat@db/offbeat
      PGPASSWORD: *owner-password  # outside the URL, where any character will do
      OFFBEAT_HOST: 0.0.0.0
      OFFBEAT_TOKEN: ${OFFBEAT_TOKEN:?set it in .env, see docs/deploy.md}
      OFFBEAT_NOTIFY: ${OFFBEAT_NOTIFY:-}
      OFFBEAT_PUBLIC_URL: ${OFFBEAT_PUBLIC_URL:-http://localhost:${OFFBEAT_PORT:-8470}}
      OFFBEAT_GRAFANA_URL: ${OFFBEAT_GRAFANA_URL:-http://localhost:${GRAFANA_PORT:-3000}}
    ports:
      - 127.0.0.1:${OFFBEAT_PORT:-8470}:8470
    depends_on:
      db: {condition: service_healthy}
    stop_grace_period: 30s
    restart: unless-stopped

  # Runs to its end on every `up`, once offbeat has migrated. Only this and db know the superuser's password.
  roles:
    build: .
    entrypoint: [bash, -o, pipefail, -c]
    command: ["offbeat roles | psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --file=- --file=/deploy/grafana-login.sql"]
    environment:
      PGHOST: db
      PGUSER: postgres
      PGDATABASE: offbeat
      PGPASSWORD: *superuser-password
      OFFBEAT_GRAFANA_PASSWORD: &grafana-password ${OFFBEAT_GRAFANA_PASSWORD:?set it in .env, see docs/deploy.md}
    volumes:
      - ./deploy/grafana-login.sql:/deploy/grafana-login.sql:ro
    healthcheck: {disable: true}
    depends_on:
      offbeat: {condition: service_healthy}

  grafana:
    image: grafana/grafana:13.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?set it in .env, see docs/deploy.md}
      GF_SECURITY_SECRET_KEY: ${GRAFANA_SECRET_KEY:?set it in .env, see docs/deploy.md}
      # Keeps the Postgres plugin that came with the image. A failed update would remove the datasource.
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/offbeat-overview.json
      OFFBEAT_GRAFANA_PASSWORD: *grafana-password
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/dashboards:ro
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    depends_on:
      roles: {condition: service_completed_successfully}
    restart: unless-stopped

volumes:
  db:
  grafana:
