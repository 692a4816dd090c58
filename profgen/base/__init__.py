"""What every package needs: errors, files and their kinds, arrays, and the kernels' tools."""
