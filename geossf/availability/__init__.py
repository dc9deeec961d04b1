"""What an animal could have chosen: step distributions and control steps."""
