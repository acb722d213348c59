"""Five wheeled robots of one size, which drive very differently."""
