use_default_settings: true
server:
  # The limiter allows four JSON requests an hour. Only fx-proxy can reach this SearXNG.
  limiter: false
search:
  formats: [html, json]
