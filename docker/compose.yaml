# A nightly retrain and a server on one machine. docs/deployment.md says how to start it.
name: caserec

x-image: &image
  image: caserec:${CASEREC_DEVICE:-cpu}
  pull_policy: never  # the mlflow service builds it
  init: true
  restart: unless-stopped

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: caserec
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set it in docker/.env}

x-settings: &settings
  type: bind
  source: ${CASEREC_SETTINGS:-./settings.toml}
  target: /etc/caserec/settings.toml
  read_only: true

x-patience: &patience
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 2m

services:
  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [storage]
    healthcheck:
      <<: *patience
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Its master, volume and filer ask for no key, so they listen only inside the container.
    # The first upload creates the bucket.
    command: server -s3 -ip=127.0.0.1 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -master.volumePreallocate=false
    environment: *s3-keys
    volumes: [s3:/data]
    networks: [storage]
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  mlflow:
    <<: *image
    pull_policy: build
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        DEVICE: ${CASEREC_DEVICE:-cpu}
    # Artifacts pass through this server, so nothing else needs the S3 key.
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --workers=2
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      - --artifacts-destination=s3://mlflow
    environment:
      <<: *s3-keys
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
      MLFLOW_S3_ENDPOINT_URL: http://s3:8333
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    networks: [default, storage]
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]

  scheduler:
    <<: *image
    command: caserec schedule --settings /etc/caserec/settings.toml
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
    volumes:
      - *settings
      - runs:/home/caserec
      - type: bind
        source: ${CASEREC_LOGS:?set it in docker/.env to the folder of logs}
        target: /logs
        read_only: true
    stop_grace_period: 30s
    depends_on:
      mlflow: {condition: service_healthy}

  server:
    <<: *image
    command: caserec serve --settings /etc/caserec/settings.toml --host 0.0.0.0 --wait
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
    volumes: [*settings]
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]

networks:
  storage:
    internal: true

volumes:
  postgres:
  runs:
  s3:
