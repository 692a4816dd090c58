"""DWARF 2 to 5: the parts that describe code. Section numbers cite the DWARF 5 standard."""
