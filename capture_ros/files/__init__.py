"""Reading and writing task files, maze files, tables, logs and fitted files."""
