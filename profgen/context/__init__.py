"""The context trie and the passes that work on it."""
