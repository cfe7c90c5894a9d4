"""One module per command. Each defines `command`, and keeps heavy imports inside it."""
