"""Keys and logins, which stay outside while placeholders stand for them inside."""
