"""Looking at a profile: the context tree, tables, charts and the HTML report."""
