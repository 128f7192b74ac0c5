# From the repository's root: THAWDB_PASSWORD=... docker compose --file docker/compose.yaml up
name: thawdb

services:
  thawdb:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: thawdb
    pull_policy: build
    environment:
      THAWDB_PASSWORD: ${THAWDB_PASSWORD:?choose a password for user ADMIN}
      THAWDB_MOUNT: s3://=/buckets
    ports:
      - "127.0.0.1:5433:5433"
      - "127.0.0.1:8765:8765"
    volumes:
      - data:/var/lib/thawdb
      - ./buckets:/buckets
      - ./init:/docker-entrypoint-initdb.d:ro
    stop_grace_period: 30s

volumes:
  data:
