name: votary

x-votary: &votary
  image: votary
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-store: &store
  VOTARY_MODELS: ${VOTARY_STORE:-/models}
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: votary
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-}

services:
  # Trains the demo models that the volume lacks, and exits. For a table of your own:
  #   docker compose run --rm -v "$PWD:/data:ro" trainer train /data/churn.csv --target churn
  trainer:
    <<: *votary
    build: . # Here alone: services that build one tag at once can fail with "already exists".
    command: [demo, --no-serve]
    environment: *store
    depends_on:
      s3: { condition: service_healthy, required: false }
    volumes: ["models:/models"]
    healthcheck: { disable: true }

  api:
    <<: *votary
    command: [serve]
    working_dir: /records # A database that is named by a relative path must outlast a restart too.
    environment:
      <<: *store
      VOTARY_ALLOWED_HOSTS: ${VOTARY_ALLOWED_HOSTS:-localhost}
      VOTARY_MODEL: ${VOTARY_MODEL:-moons}
      VOTARY_WORKERS: ${VOTARY_WORKERS:-1}
      VOTARY_API_KEYS: ${VOTARY_API_KEYS:-}
      VOTARY_DATABASE: ${VOTARY_DATABASE:-/records/votary.db}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["models:/models:ro", "records:/records"]
    depends_on:
      trainer: { condition: service_completed_successfully }
    restart: unless-stopped
    stop_grace_period: 30s

  # PostgreSQL in place of SQLite, reachable only by the other services:
  #   export POSTGRES_PASSWORD=$(openssl rand -hex 16)
  #   VOTARY_DATABASE=postgresql://votary:$POSTGRES_PASSWORD@postgres/votary \
  #     docker compose --profile postgres up
  postgres:
    image: postgres:15
    profiles: [postgres]
    environment:
      POSTGRES_USER: votary
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-} # It refuses to make a database without one.
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

  # A bucket in place of the volume of models, reachable only by the other services:
  #   export S3_SECRET=$(openssl rand -hex 16) VOTARY_STORE=s3://models
  #   docker compose --profile bucket up
  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [bucket]
    entrypoint: [sh, -c]
    command:
      - >-
        : "$${AWS_SECRET_ACCESS_KEY:?Set S3_SECRET}" &&
        exec weed server -dir=/data -ip=127.0.0.1 -master.telemetry=false -master.peers=none
        -master.volumeSizeLimitMB=1024 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: votary
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-}
    volumes: ["s3:/data"]
    healthcheck: # This also makes the bucket, if it is not there.
      test: >-
        wget -q -O /dev/null http://127.0.0.1:8333/status &&
        (echo s3.bucket.list | weed shell -master=127.0.0.1:9333 | grep -qw models ||
        echo s3.bucket.create -name models | weed shell -master=127.0.0.1:9333)
      interval: 10s
      start_period: 60s
    restart: unless-stopped

  # A Dask cluster, reachable only by the other services: docker compose --profile cluster up
  scheduler:
    <<: *votary
    profiles: [cluster]
    entrypoint: [entrypoint.sh, dask]
    command: [scheduler, --port, "8786", --no-dashboard]
    healthcheck: { disable: true }

  worker:
    <<: *votary
    profiles: [cluster]
    entrypoint: [entrypoint.sh, dask]
    command: [worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    environment: *store
    # `predict --dask` needs the store and the files at the same paths as the command has them.
    volumes: ["models:/models:ro", "${VOTARY_DATA:-.}:/data"]
    depends_on: [scheduler]
    deploy: { replicas: 2 }
    healthcheck: { disable: true }

volumes:
  models:
  records:
  postgres:
  s3:
