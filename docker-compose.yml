# docker compose up --build --scale worker=3
name: streamnb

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
    build:
      context: .
      dockerfile: workers/Dockerfile
    environment:
      STREAMNB_REDIS_URL: redis://redis:6379/0
      STREAMNB_MODEL: ${STREAMNB_MODEL:-sentiment}
    depends_on:
      redis:
        condition: service_healthy
    restart: unless-stopped

volumes:
  redis-data:
