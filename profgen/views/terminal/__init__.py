"""What `profgen show` prints."""
