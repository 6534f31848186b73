"""Connections, DNS and TLS, toward programs inside and toward servers."""
