# docker compose up --build --scale worker=3
name: streamnb

x-streamnb: &streamnb
  build:
    context: .
    dockerfile: workers/Dockerfile
  read_only: true
  tmpfs: /tmp
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped

services:
  redis:
    image: redis:7.4
    command: >-
      redis-server --appendonly yes --appendfsync always --aof-use-rdb-preamble no
      --maxmemory-policy noeviction
    ports:
      # It has no password, so only this machine may reach it.
      - "127.0.0.1:${STREAMNB_REDIS_PORT:-6379}:6379"
    volumes:
      - redis-data:/data
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      timeout: 2s
      retries: 60
    restart: unless-stopped

  worker:
    <<: *streamnb
    environment:
      STREAMNB_REDIS_URL: redis://redis:6379/0
      STREAMNB_MODEL: ${STREAMNB_MODEL:-sentiment}

  web:
    <<: *streamnb
    # Inside its container it is not on loopback, so it needs a token. With none given, it makes one.
    command:
      - sh
      - -c
      - >-
        if [ -z "$$STREAMNB_TOKEN" ]; then
        (umask 077; python -c "import secrets; print(secrets.token_hex(24))" > /tmp/token);
        export STREAMNB_TOKEN=$$(cat /tmp/token);
        echo "The page asks for a token. See it with: docker compose exec web cat /tmp/token"; fi;
        export STREAMNB_MODEL=$${STREAMNB_MODEL%%,*}; streamnb init && exec streamnb serve --host 0.0.0.0
    environment:
      STREAMNB_REDIS_URL: redis://redis:6379/0
      STREAMNB_MODEL: ${STREAMNB_MODEL:-sentiment}
      STREAMNB_TOKEN: ${STREAMNB_TOKEN:-}
      STREAMNB_READ_TOKEN: ${STREAMNB_READ_TOKEN:-}
    ports:
      - "127.0.0.1:${STREAMNB_WEB_PORT:-8000}:8000"

volumes:
  redis-data:
