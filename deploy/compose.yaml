# Put PROXY_API_KEY, AI_GATEWAY_API_KEY, POSTGRES_PASSWORD and SEARXNG_SECRET in a .env file
# beside this one. The password goes into a URL, so make it of letters and digits.
name: fx-proxy

services:
  proxy:
    build: ..
    ports: ["127.0.0.1:8787:8787"]
    environment:
      PROXY_API_KEY: ${PROXY_API_KEY:?set it in .env}
      AI_GATEWAY_API_KEY: ${AI_GATEWAY_API_KEY:-}
      FX_GATEWAY_BASE_URL: ${FX_GATEWAY_BASE_URL:-}
      DEFAULT_MODEL: ${DEFAULT_MODEL:-}
      FX_KB: ${FX_KB:-}
      SEARCH_PROVIDER: searxng
      SEARCH_BASE_URL: http://searxng:8080
      FX_DATABASE_URL: postgres://fx:${POSTGRES_PASSWORD:?set it in .env}@postgres/fx
    volumes: ["indexes:/data"]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 70s
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
      searxng: { condition: service_started }

  searxng:
    image: searxng/searxng:latest
    environment:
      SEARXNG_SECRET: ${SEARXNG_SECRET:?set it in .env}
    volumes: ["./searxng.yml:/etc/searxng/settings.yml:ro"]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: fx
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "fx"]
      interval: 3s
      retries: 20
    restart: unless-stopped

volumes:
  indexes:
  database:
