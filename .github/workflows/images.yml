name: images

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        device: [cpu, cuda]
    env:
      DEVICE: ${{ matrix.device }}
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the CUDA libraries
        if: matrix.device == 'cuda'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: docker build -f docker/Dockerfile -t caserec --build-arg DEVICE="$DEVICE" .
      - name: It is not root, and has the right torch
        run: |
          test "$(docker run --rm caserec id -u)" != 0
          docker run --rm -e DEVICE caserec python -c \
            "import os, torch; assert bool(torch.version.cuda) == (os.environ['DEVICE'] == 'cuda')"
      - name: The demo runs with no network
        run: docker run --rm --network none caserec caserec run --preset quick

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    defaults:
      run:
        working-directory: docker
    steps:
      - uses: actions/checkout@v4
      - name: Choose passwords and a folder of logs
        run: |
          mkdir -m 777 "$RUNNER_TEMP/logs"
          printf 'POSTGRES_PASSWORD=%s\nS3_SECRET_KEY=%s\nCASEREC_LOGS=%s\n' \
            "$(openssl rand -hex 24)" "$(openssl rand -hex 24)" "$RUNNER_TEMP/logs" > .env
      - run: docker compose build
      - run: docker run --rm -v "$RUNNER_TEMP/logs:/logs" caserec:cpu caserec demo-logs /logs/demo.parquet
      - run: docker compose up --detach
      - name: The scheduler trains a champion, and the server takes it up
        run: |
          curl --fail --silent --retry 120 --retry-delay 10 --retry-all-errors http://127.0.0.1:8000/health
          docker compose exec -T scheduler caserec status --settings /etc/caserec/settings.toml
      - if: always()
        run: docker compose logs
