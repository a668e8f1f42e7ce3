"""The server: ingest, queries, websockets, webhooks, tokens and the ward display."""
