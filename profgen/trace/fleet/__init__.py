"""Many inputs to one sum of counters: in this process, on local cores or on a cluster."""
