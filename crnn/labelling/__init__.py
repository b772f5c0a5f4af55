"""The page on which a person confirms and corrects labels."""
