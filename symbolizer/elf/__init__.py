"""ELF files: sections, symbols, segments and separate debug files."""
