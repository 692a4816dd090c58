"""The basic-block address map that clang writes for Propeller."""
