"""Counting by the rules of GCC's reader, gcc/auto-profile.cc."""
