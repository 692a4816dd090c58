"""The context tree that the library hands out, with its tables and charts."""
