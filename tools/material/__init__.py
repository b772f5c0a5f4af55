"""What the bundled model's recipe renders from."""
