"""What was available to each animal, as polygons."""
