"""Where each file lay in each process, at each point of a recording."""
