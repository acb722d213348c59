"""From plain scalar Python to SIMD machine code, with one robot in each lane."""
