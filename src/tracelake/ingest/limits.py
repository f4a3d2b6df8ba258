"""What landing refuses to take on. docs/formats.md states these."""

MAX_RECORD_BYTES = 64 * 2**20
MAX_REQUEST_BYTES = 32 * 2**20
MAX_DEPTH = 128
MAX_PARQUET_BYTES = 512 * 2**20

MAX_EXPANSION = 500
"""How many times its stored size a compressed file may grow, once it is past FREE_EXPANSION_BYTES."""
FREE_EXPANSION_BYTES = 128 * 2**20

TOO_LARGE = f"The record is larger than {MAX_RECORD_BYTES // 2**20} MiB"
TOO_DEEP = f"The record is nested more than {MAX_DEPTH} levels deep"
