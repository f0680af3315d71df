"""The HTTP and WebSocket server, and its page. Only `fa-eg2 serve` imports it."""
