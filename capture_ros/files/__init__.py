"""Readers and writers: logs, bags, tables, YAML and fitted files."""
