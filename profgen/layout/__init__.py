"""Counters to code layouts: for BOLT, for Propeller, and for the linker."""
