"""HTTP/1.1, HTTP/2 and WebSocket, and the judging and recording of each exchange."""
