"""The `capture` command. Slow imports wait until a command needs them."""
