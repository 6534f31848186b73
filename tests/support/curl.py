"""A curl that prints the gateway's words when a transfer fails, as the manual shows."""

CURL = r"curl -s -w '%{onerror}%header{x-firsthand-error}\n'"
BROKEN_OFF = 18  # its status then
